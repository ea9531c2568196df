from collections.abc import Iterator
from contextlib import contextmanager

import torch


@contextmanager
def few_threads(family: str) -> Iterator[None]:
    """The local model's steps take microseconds: a second thread mostly spins, on a core that the pool could use."""
    before = torch.get_num_threads()
    if family != "local" or before == 1:
        yield
        return
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)
