"""Keeps the numerical libraries' thread pools off the cores that decode and compress."""

import functools
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from threadpoolctl import ThreadpoolController


@contextmanager
def few_threads(family: str) -> Iterator[None]:
    """The local model's steps take microseconds, as do all of NumPy's here: a second thread would only spin."""
    before = torch.get_num_threads()
    try:
        if family == "local" and before > 1:
            torch.set_num_threads(1)
        with _blas().limit(limits=1):
            yield
    finally:
        if torch.get_num_threads() != before:
            torch.set_num_threads(before)


@functools.cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(internal_api="openblas")
