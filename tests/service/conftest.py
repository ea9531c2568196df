import pytest

from tests.support.agents import pngs
from tests.support.baselines import normal_images, tiny_baseline


@pytest.fixture(scope="session")
def normal():
    return pngs(normal_images(1200, seed=7))


@pytest.fixture(scope="session")
def baseline():
    return tiny_baseline()


@pytest.fixture
def pg(postgres):
    from oddframe.store.database import Database

    with Database(postgres.new_database(), create=True) as database:
        yield database


@pytest.fixture
def lite(tmp_path):
    from oddframe.store.database import Database

    with Database(f"sqlite:///{tmp_path}/oddframe.db", create=True) as database:
        yield database
