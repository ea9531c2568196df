"""A camera's monitor, from real pixels of simulated cameras to what it says and what it learns."""

import functools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from oddframe.config.images import ImageSettings
from oddframe.demo import faults
from oddframe.demo.cameras import Camera
from oddframe.detectors.camera import memory
from oddframe.detectors.camera.causes import cause_of, words
from oddframe.detectors.camera.memory import DAY, HOUR
from oddframe.detectors.camera.monitor import STATE, Monitor, Options
from oddframe.imaging.decode import decode
from oddframe.imaging.look import look_of
from tests.support.baselines import normal_images

CAUSES = {
    "blur": "blurred",
    "noise": "noisy",
    "swapped": "cast",
    "shifted": "moved",
    "covered": "covered",
    "recompressed": "recompressed",
    "mirrored": "moved",
    "black": "flat",
}
ROAD = Camera("road")


def look(pixels):
    return look_of(decode(faults.jpeg(pixels), ImageSettings()))


@functools.cache
def road(number, fault=None, strength=1.0):
    pixels = ROAD.pixels(5 * number)
    return look(faults.FAULTS[fault](pixels, strength) if fault else pixels)


class Film:
    """Shows a monitor one look after another, `gap` seconds apart."""

    def __init__(self, gap=0.5, **options):
        self.monitor, self.gap, self.time = Monitor(options=Options(**options)), gap, 100 * DAY + 8 * HOUR

    def show(self, looks):
        said = []
        for each in looks:
            self.time += self.gap
            said.append(self.monitor.check(each, hash(each.grey.tobytes()), self.time))
        return said

    def causes(self, looks):
        return [cause_of(each) if each.get("fault", 0) >= 1 else None for each in self.show(looks)]

    def clean(self, count):
        return self.causes(road(number % 40) for number in range(count))

    def day(self, night):
        """From 08:00, hourly: twelve hours of day, and then twelve of `night`."""
        return self.causes([*map(road, range(12)), *map(night, range(12, 24))])


@pytest.mark.parametrize("name", ["road", "conveyor", "dock"])
def test_each_fault_gets_its_cause_and_is_never_learnt(name):
    camera, film = Camera(name), Film()
    assert not any(film.causes(look(camera.pixels(5 * number)) for number in range(30)))
    for fault, cause in CAUSES.items():
        looks = film.monitor.memory.looks
        said = film.causes(look(faults.FAULTS[fault](camera.pixels(200 + 5 * n), 1)) for n in range(6))
        assert said[-3:] == [cause] * 3, fault
        assert film.monitor.memory.looks is looks
        assert not any(film.causes(look(camera.pixels(300 + 5 * n)) for n in range(8))[3:])


def test_amounts_are_in_physical_units():
    film = Film()
    film.clean(20)
    moved, covered = (film.show([road(21, fault)])[0] for fault in ("shifted", "covered"))
    assert moved["shift"] == pytest.approx(0.03, abs=0.006)
    assert covered["covered"] == pytest.approx(0.25, abs=0.07)
    assert "top left" in words(covered)[1]


def test_light_alone_is_a_fault_only_where_it_is_fixed():
    darker = [road(number, "darker") for number in range(8)]
    for film, expected in ((Film(), None), (Film(fixed_light=True), "darker")):
        film.clean(20)
        assert film.causes(darker) == [expected] * 8


def test_a_whole_day_of_the_same_light_shows_that_it_is_fixed():
    film = Film(gap=HOUR)
    film.clean(27)
    assert film.causes([road(1, "darker")]) == ["darker"]


def test_black_nights_are_a_habit_and_a_black_noon_is_a_fault():
    film = Film(gap=HOUR)
    assert not any(cause for _ in range(3) for cause in film.day(lambda number: road(number, "black")))
    assert film.causes([road(0), road(1), road(2), road(3, "black")])[-1] == "flat"


def test_sudden_darkness_is_a_fault_on_a_camera_that_sees_through_its_nights():
    film = Film(gap=HOUR)
    for _ in range(3):
        film.day(lambda number: road(number, "darker", 2.0))
    film.clean(14)
    film.gap = 600
    assert film.causes([road(14, "darker", 2.0), *[road(1, "black")] * 4]) == [None, *["flat"] * 4]


def test_a_fault_lasts_through_a_black_night():
    film = Film(gap=HOUR)
    film.day(lambda number: road(number, "black"))
    film.show(road(number, "blur", 2.0) for number in range(12))
    assert all("fault" not in each for each in film.show(road(number, "black") for number in range(11)))
    assert film.causes(road(number, "blur", 2.0) for number in range(3)) == ["blurred"] * 3


def test_lights_that_are_switched_off_each_night_become_a_habit():
    film, said = Film(gap=120), []
    for _ in range(3):
        film.clean(20)
        said.append(film.causes([road(0, "black")] * 3)[-1])
        for film.gap in (5 * HOUR, 120):
            film.show([road(0, "black")])
        film.show([road(0)])
        film.time += DAY - 5 * HOUR - 25 * 120
    assert said == ["flat", "flat", None]


def test_a_night_mode_that_passes_for_a_fault_is_learnt_when_it_returns():
    film = Film(gap=HOUR)
    film.day(lambda number: road(number, "darker", 2.0))
    nights = [film.day(lambda number: road(number, "swapped"))[12:] for _ in range(2)]
    assert set(nights[0]) == {"cast"} and "cast" not in nights[1] and sum(map(bool, nights[1])) <= 1


def test_a_first_night_in_hazy_infrared_is_learnt_unless_a_fault_came_before_it():
    def infrared(number):
        glare = np.linspace(190, 40, 240)[:, None, None]
        return look(faults.levels(glare + 0.2 * ROAD.pixels(5 * number).mean(2, keepdims=True).repeat(3, 2)))

    healthy, blurred = Film(gap=HOUR / 2), Film(gap=HOUR / 2)
    healthy.clean(24)
    assert not any(healthy.causes(map(infrared, range(12))))
    blurred.clean(18)
    blurred.show(road(number, "blur", 2.0) for number in range(6))
    looks = blurred.monitor.memory.looks
    blurred.show(map(infrared, range(3)))
    assert blurred.monitor.memory.looks is looks


def test_a_defocus_that_creeps_in_over_a_week_is_found():
    film = Film(gap=3 * HOUR)
    film.clean(24)
    said = film.causes(road(step % 40, "blur", round(2 * step / 56, 2)) for step in range(56))
    assert set(said[-8:]) <= {"blurred", "faded"}
    assert film.clean(6)[-2:] == [None, None]


def test_a_black_start_is_said_and_not_learnt():
    film = Film()
    assert film.causes([road(0, "black")] * 30)[1:] == ["flat"] * 29
    assert film.monitor.bad_start
    assert not any(film.clean(20)) and not film.monitor.bad_start
    assert film.causes([road(0, "black")]) == ["flat"]


def test_a_frozen_start_is_said_and_is_no_habit():
    film = Film()
    assert film.show([road(0)] * 60)[-1]["frozen"] > 20 and film.monitor.bad_start
    assert not any(each["frozen"] for each in film.show(map(road, range(1, 30))))
    assert film.show([road(29)] * 4)[-1]["frozen"] > 0


def test_a_picture_under_a_running_clock_is_frozen_and_a_still_scene_is_not():
    rng, picture = np.random.default_rng(0), ROAD.pixels(0)
    film = Film()
    still = [look(faults.levels(picture + rng.normal(0, 1.5, picture.shape))) for _ in range(40)]
    assert not any(each["frozen"] for each in film.show(still))
    clocked = [picture.copy() for _ in range(8)]
    for each in clocked:
        each[4:14, 4:90] = rng.integers(0, 256, (10, 86, 1))
    assert all(each["frozen"] for each in film.show(map(look, clocked))[2:])


def test_a_loop_of_a_few_buffers_is_frozen_and_frames_that_always_come_twice_are_not():
    film = Film()
    assert not any(each["frozen"] for each in film.show(road(number // 2) for number in range(60)))
    assert film.show(road(30 + number % 3) for number in range(12))[-1]["frozen"] > 0


def test_a_lorry_that_drives_through_is_no_lasting_cover():
    film = Film()
    film.clean(20)
    passing = [ROAD.pixels(5 * number).copy() for number in range(20)]
    for place, pixels in enumerate(passing):
        pixels[96:216, max(24 * place - 160, 0) : 24 * place] = 205
    said = [each["fault"] for each in film.show(map(look, passing))]
    assert sum(fault >= 2 for fault in said) <= 1 and sum(fault >= 1 for fault in said) <= 6


def test_a_cover_is_not_taken_for_the_traffic_beside_it():
    film = Film(gap=1)
    film.clean(40)
    assert all(film.causes(road(number, "covered") for number in range(40)))


def test_unrelated_pictures_are_no_fixed_view():
    film = Film()
    assert not any(film.causes(map(look_of, normal_images(12, side=64))))
    assert not film.monitor.state.view.fixed


def test_a_camera_that_was_being_installed_is_fixed_once_it_has_stayed_for_hours():
    film = Film(gap=HOUR)
    film.show(map(look_of, normal_images(6, side=64)))
    assert not any(film.clean(26))
    assert film.causes([road(1, "shifted", 2.0)]) == ["moved"]


def test_what_is_ignored_is_learnt_unless_learning_is_stopped():
    for options, grows in (
        ({"ignore": ["position"]}, True),
        ({"ignore": ["position"], "learns": False}, False),
    ):
        film = Film(gap=60, **options)
        film.clean(20)
        before = len(film.monitor.memory.looks)
        assert not any(film.causes(road(number, "shifted", 4.0) for number in range(4)))
        assert (len(film.monitor.memory.looks) > before) == grows


def test_the_memory_is_bounded_and_keeps_its_first_look(monkeypatch):
    monkeypatch.setattr(memory, "MOST_LOOKS", 10)
    monkeypatch.setattr(memory, "_ALWAYS_KEPT", 4)
    film = Film(gap=HOUR)
    film.clean(1)
    (first,) = film.monitor.memory.looks
    film.clean(20)
    assert len(film.monitor.memory.looks) == 10 and film.monitor.memory.looks[0] is first


_EVENTS = st.tuples(st.sampled_from([None, None, "blur", "black", "covered", "darker"]), st.integers(1, 14))


@settings(max_examples=12)
@given(st.lists(_EVENTS, min_size=2, max_size=5), st.sampled_from([0.5, 600, HOUR]), st.integers(0, 30))
def test_saving_and_resuming_changes_nothing(events, gap, cut):
    looks = [road(number, fault) for fault, count in events for number in range(count)]
    whole, resumed = Film(gap), Film(gap)
    said = resumed.show(looks[:cut])
    resumed.monitor = Monitor(
        STATE.validate_json(STATE.dump_json(resumed.monitor.state)), resumed.monitor.memory.looks
    )
    assert repr(said + resumed.show(looks[cut:])) == repr(whole.show(looks))


_PICTURES = arrays(np.uint8, st.tuples(st.integers(1, 90), st.integers(1, 90), st.just(3)))


@settings(max_examples=15)
@given(_PICTURES, _PICTURES)
@pytest.mark.filterwarnings("error")
def test_any_pictures_have_words_and_finite_channels(first, second):
    for said in Film().show([look_of(first), look_of(second)] * 8):
        assert all(np.isfinite(value) for name, value in said.items() if name != "amount")
        assert said.get("fault", 0) < 1 or "nan" not in words(said)[1].split()
