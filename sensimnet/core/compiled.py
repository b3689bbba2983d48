"""Compiling a loop when it is first needed, so that Numba stays off the start-up path."""

from collections.abc import Callable
from functools import cache
from typing import Any


@cache
def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """Return the function as machine code, which is kept on disk for the next run."""
    from numba import njit

    kernel: Callable[..., Any] = njit(cache=True)(function)
    return kernel
