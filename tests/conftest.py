import pytest
from hypothesis import settings

from tests.support.data import DATA
from tests.support.needs import need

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
