"""What a comparison finds in made-up uploads."""

from html.parser import HTMLParser

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from oddframe.reports.changes.file import render
from oddframe.reports.changes.likeness import group
from tests.changes.made_up import compared
from tests.rules.test_population import NEW, TURNED
from tests.rules.timeline import frames
from tests.web.fleet import HOSTILE

CLEAN = frames(300)
SHOE, PET = {"moved": 2.3 * NEW, "name": "shoe"}, {"moved": 2.7 * TURNED, "name": "pet"}


def mixed(*odd, among=8, count=300):
    return ([*odd, *frames(among)] * count)[:count]


class Parsed(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


@pytest.mark.parametrize("seed", range(8))
def test_two_clean_windows_do_not_differ(seed):
    found = compared(CLEAN, frames(150), seed=seed)
    assert not (found.changed or found.groups)
    assert found.findings[0].startswith("No measure")
    assert len(found.after.typical) == 12


@pytest.mark.parametrize(
    ("step", "measure", "words"),
    [
        (SHOE, "content", "20% of frames show something new, against 0% before."),
        ({"size": (400, 300)}, "aspect", "20% of frames are wider than 1.04:1, against 0% before."),
        ({"size": (150, 200)}, "size", "20% of frames are under 245 pixels a side, against 0% before."),
        ({"warmth": -0.5}, "warmth", "20% of frames lean to blue, past a warmth of -25%, against 0% before."),
        (
            {"digest": 7, "warmth": -0.5},
            "copies",
            "20% of frames repeat a recent picture, against 0% before.",
        ),
    ],
)
def test_a_change_in_a_fifth_of_the_frames_is_named_and_nothing_else_is(step, measure, words):
    found = compared(CLEAN, mixed(step, among=4))
    assert ([shift.name for shift in found.shifts], found.findings) == ([measure], [words])
    assert all(tile.odd for tile in found.after.oddest[:1])


def test_a_plain_measure_goes_before_the_features_that_move_with_it():
    found = compared(CLEAN, frames(100, size=(400, 300), moved=2 * TURNED), fired=("aspect", "content"))
    assert [shift.name for shift in found.shifts] == ["aspect"]


def test_new_kinds_of_picture_get_a_group_each():
    groups = compared(CLEAN, mixed(SHOE, SHOE, PET)).groups
    assert [set(each.names) for each in groups] == [{"shoe"}, {"pet"}]


def test_typical_pictures_are_a_cross_section_though_the_kept_ones_lean_to_the_odd():
    plan = [step | {"kept": step is SHOE or at % 7 == 0} for at, step in enumerate(mixed(SHOE, among=3))]
    found = compared(CLEAN, plan, pictured=lambda step: step.get("kept"))
    # A quarter of the frames are shoes, and 70% of the kept pictures.
    assert [tile.frame.name for tile in found.after.typical].count("shoe") in (3, 4)
    assert not found.before.typical
    assert "No picture of these frames is kept" in render(found)


def test_a_repeated_picture_is_shown_once_with_its_count():
    (repeated,) = compared(CLEAN, mixed({"digest": 7}, {"digest": 7}, {"digest": 8}, among=2)).groups
    assert [tile.copies for tile in repeated.tiles] == [120, 60]


def test_it_says_where_the_changed_frames_gather():
    random = np.random.default_rng(0)
    old, new = ({"meta": {"app": {"version": each}}} for each in ("4.1", "4.2"))
    before, after = ([odd if random.random() < 0.25 else old for _ in CLEAN] for odd in (new, new | SHOE))
    assert compared(before, after).metadata == [
        "100% of the changed frames have app.version = 4.2, against 0% among the rest."
    ]


def test_the_file_stands_alone_and_names_stay_text():
    name = " ".join(HOSTILE[:3])
    after = mixed(SHOE | {"name": name + "\udcff", "meta": {"note": name}}, among=2)
    found = compared(
        CLEAN, [{"meta": {"note": "calm"}} | step for step in after], evidence=name, notes=[name]
    )
    page = Parsed(render(found).encode().decode())
    assert f"note = {name}"[:60] in page.text
    assert not [tag for tag, given in page.tags if tag in ("script", "link", "a") or "onerror" in given]
    assert {given["src"][:23] for tag, given in page.tags if tag == "img"} == {"data:image/jpeg;base64,"}


STEPS = st.sampled_from(
    [{}, SHOE, {"digest": 7}, {"size": (1, 9000)}, {"surprise": 300.0}, {"without": ["range"]}]
)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    *[st.lists(STEPS, min_size=1, max_size=6)] * 2, st.sampled_from([(), ("copies",), ("range", "content")])
)
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_any_few_frames_make_a_page_with_no_hole_in_it(before, after, fired):
    page = Parsed(render(compared(before, after, fired=fired)))
    assert "Frame by frame" in page.text
    assert not [given for _, given in page.tags if "nan" in given.get("d", "") + given.get("style", "")]


@pytest.mark.parametrize("vectors", [np.zeros((9, 4)), np.ones((9, 4)), np.eye(2)])
def test_pictures_that_cannot_be_told_apart_or_are_too_few_are_one_group(vectors):
    assert [sorted(each) for each in group(vectors)] == [list(range(len(vectors)))]
