import pytest

from oddframe.store.database import Database


@pytest.fixture
def lite(tmp_path):
    with Database(f"sqlite:///{tmp_path}/oddframe.db", create=True) as db:
        yield db
