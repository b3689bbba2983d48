"""Compiling a loop when it is first needed, so that Numba stays off the start-up path."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any, TypeVar, cast

_Function = TypeVar("_Function", bound=Callable[..., Any])
_subroutines: list[Callable[..., Any]] = []


def subroutine(function: _Function) -> _Function:
    """Mark a function that compiled code calls. It may make no array.

    Keep it in its caller's file: the machine code on disk is renewed only when that file changes.
    """
    _subroutines.append(function)
    return function


@cache
def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """Return the function as machine code, which is kept on disk for the next run."""
    from numba import njit
    from numba.extending import register_jitable

    while _subroutines:  # Counting references to their arrays would take most of their time.
        register_jitable(_nrt=False)(_subroutines.pop())
    kernel = njit(function)
    with suppress(RuntimeError):  # Neither the package nor the user's cache can be written to.
        kernel.enable_caching()
    return cast("Callable[..., Any]", kernel)
