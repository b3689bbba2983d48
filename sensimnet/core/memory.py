"""Hints to the allocator and the garbage collector, for code that works in blocks."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import numpy as np


@cache
def keep_freed_memory() -> None:
    """Stop glibc handing each block's arrays back to the system, only to fault them in again.

    How much freed memory it keeps follows the largest allocation that it has seen freed.
    This one is never touched, so it costs no memory, and other allocators ignore it.
    """
    np.empty(31 << 20, dtype=np.uint8)


@contextmanager
def collecting_later() -> Iterator[None]:
    """Put off the search for cycles, which would go over every waiting event again and again."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()
