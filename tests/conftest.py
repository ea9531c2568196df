import os

import pytest
from hypothesis import settings

from tests.support.data import DATA
from tests.support.needs import need

# No test downloads a backbone, or uses one that happens to be cached, unless it asks for `real_hub`.
os.environ.update(HF_HUB_OFFLINE="1", HF_HUB_CACHE=os.devnull)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("needs a CUDA GPU")


@pytest.fixture(scope="session")
def data():
    need(DATA.is_dir(), f"no evaluation data at {DATA}; set ODDFRAME_DATA")
    return DATA


@pytest.fixture(scope="session")
def kafka():
    from tests.support.kafka import broker, docker_runs, jars_can_run

    need(docker_runs() or jars_can_run(), "Kafka needs a Docker engine, or Java 17+ and Maven")
    with broker() as address:
        yield address


@pytest.fixture
def topic(kafka):
    from tests.support.kafka import create_topic

    return create_topic(kafka)


@pytest.fixture(scope="session")
def postgres():
    from tests.support.postgres import Postgres, binaries

    need(binaries(), "PostgreSQL's server (initdb) is not installed")
    with Postgres() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def db_url(request, tmp_path):
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/oddframe.db"
    return request.getfixturevalue("postgres").new_database()


@pytest.fixture
def db(db_url):
    from oddframe.store.database import Database

    with Database(db_url, create=True) as database:
        yield database


@pytest.fixture(scope="session")
def demo_db(tmp_path_factory):
    """The URL of the SQLite database that `oddframe demo` leaves. Copy the file before changing it."""
    from tests.support.command import oddframe

    url = f"sqlite:///{tmp_path_factory.mktemp('demo')}/demo.db"
    oddframe("demo", "--exit", "--db", url)
    return url


@pytest.fixture(scope="session")
def baseline_file(tmp_path_factory):
    from tests.support.baselines import tiny_baseline

    tiny_baseline().save(path := tmp_path_factory.mktemp("baseline") / "tiny.baseline")
    return path


@pytest.fixture
def webhook():
    from tests.support.webhook import Webhook

    with Webhook() as server:
        yield server


@pytest.fixture
def hub_cache(tmp_path, monkeypatch):
    """An empty cache of backbones, for this process and those that it starts. There is no hub."""
    from oddframe.detectors.features import backbone

    monkeypatch.setenv("HF_HUB_CACHE", str(cache := tmp_path / "hub"))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(cache))
    backbone.embedder.cache_clear()
    return cache


@pytest.fixture
def real_hub(monkeypatch):
    """Lets this process use the hub, and the user's own cache."""
    from huggingface_hub import constants

    from oddframe.detectors.features import backbone
    from oddframe.errors import BackboneError
    from oddframe.kinds import KINDS

    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", f"{constants.HF_HOME}/hub")
    try:
        backbone.pin(KINDS["parts"].backbone)
    except BackboneError as error:
        need(False, str(error))
