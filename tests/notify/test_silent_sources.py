"""What the rule runner makes of a camera that is down while its rules or its retirement change."""

import threading
from dataclasses import replace
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from oddframe.baselines.stored import retire
from oddframe.config.settings import Settings
from oddframe.errors import ConfigError
from oddframe.records import Progress
from oddframe.service.jobs import Jobs
from oddframe.service.rule_runner import RuleRunner
from oddframe.store import alerts, metadata, sources, tables, watermarks
from tests.support.rows import scored, source_ids, store

OFF = {"kind": "silent", "enabled": False}
DOWN = {"kind": "silent", "name": "down"}


class Camera:
    """It sends ten frames a second, by a clock that the test moves."""

    def __init__(self, db):
        self.db, self.now, (self.id,) = db, 1e9, source_ids(db, "cam")
        self.runner = RuleRunner(db, Settings())

    def send(self, seconds):
        times = [self.now + step / 10 for step in range(10 * seconds)]
        self.now += seconds
        warming = [replace(scored(self.id, time, 0), status="warming", score=None) for time in times]
        store(self.db, warming, self.now, rolled_up=False)

    def wait(self, seconds):
        """The alerts by then, oldest first."""
        self.now += seconds
        with self.db.write() as connection:
            watermarks.advance(connection, [Progress("feed", self.now, self.now)], self.now)
        self.runner.step()
        with self.db.read() as connection:
            return [(each.alert.rule, each.ending) for each in reversed(alerts.listing(connection))]

    def rules(self, *rules):
        self.runner.configure(Settings(rules=rules))

    def retire(self):
        with self.db.write() as connection:
            retire(connection, self.id)

    def states(self):
        with self.db.read() as connection:
            return [each.state for each in sources.overview(connection)]


@pytest.fixture
def camera(db, monkeypatch):
    camera = Camera(db)
    for module in ("service.rule_runner", "baselines.stored"):
        monkeypatch.setattr(f"oddframe.{module}.time", SimpleNamespace(time=lambda: camera.now))
    return camera


def test_a_rule_that_is_turned_on_fires_for_a_camera_that_is_already_down(camera):
    camera.rules(OFF)
    camera.send(20)
    assert camera.wait(600) == []
    camera.rules(OFF, DOWN)
    assert camera.wait(10) == [("down", None)]
    with camera.db.read() as connection:
        assert alerts.listing(connection)[0].alert.evidence.startswith("No frame for 10 min")


def test_a_camera_stays_silent_while_its_rule_is_renamed_and_back(camera):
    camera.send(20)
    assert camera.wait(600) == [("silent", None)]
    camera.rules(OFF, DOWN)
    assert camera.wait(10) == [("silent", "rule removed"), ("down", None)]
    camera.rules()
    assert camera.wait(10) == [("silent", "rule removed"), ("down", "rule removed"), ("silent", None)]
    assert camera.states() == ["silent"]


def test_a_retired_camera_that_sends_for_a_second_and_dies_is_silent_again(camera):
    camera.send(20)
    camera.wait(600)
    camera.retire()
    assert camera.wait(86_400) == [("silent", "retired")]
    camera.send(1)
    assert camera.wait(10) == [("silent", "retired")]
    assert camera.wait(30) == [("silent", "retired"), ("silent", None)]


def test_frames_from_before_a_retirement_do_not_bring_the_source_back(camera):
    camera.send(20)
    camera.retire()
    assert (camera.wait(10), camera.wait(600), camera.states()) == ([], [], [])


def test_a_run_under_a_clock_that_was_ahead_does_not_turn_silent_off(camera):
    camera.now += 2 * 86_400
    camera.send(20)
    camera.wait(1)
    camera.now -= 2 * 86_400
    with camera.db.write() as connection:
        connection.execute(tables.watermarks.delete())
    camera.runner = RuleRunner(camera.db, Settings())
    camera.send(5)
    assert (camera.wait(10), camera.wait(30)) == ([], [("silent", None)])


def test_refused_settings_are_noted_until_they_are_mended(db):
    reload = Mock(side_effect=[ConfigError("rules[1]: needs a `kind`"), None, Settings()])
    jobs = Jobs(db, RuleRunner(db, Settings()), Mock(), Mock(), Settings(), reload, threading.Event())
    notes = []
    for _ in range(3):
        jobs._reconfigure()
        with db.read() as connection:
            notes.append((metadata.get(connection, metadata.REFUSED_SETTINGS) or {}).get("error"))
    assert notes == ["rules[1]: needs a `kind`"] * 2 + [None]
