"""A piece of a study that can run anywhere."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Generic, TypeVar

from sensimnet.study.experiment import Experiment

Result = TypeVar("Result")


@dataclass(frozen=True, eq=False)
class Job(Generic[Result]):
    """The call `function(experiment, *arguments)`."""

    function: Callable[..., Result]
    experiment: Experiment
    arguments: tuple[Any, ...]
    identity: object  # With the experiment, all that decides the result.
    guess_s: float  # A rough cost, for the progress bar and to decide on workers.
    label: str = ""  # What progress calls it, after a word such as "Planning".


def perform(
    key: str, function: Callable[..., Result], experiment: Experiment, arguments: tuple[Any, ...]
) -> tuple[str, Result]:
    """Make a job's call with one thread for linear algebra, whose sums depend on the threads."""
    with _thread_pools(len(sys.modules)).limit(limits=1):
        return key, function(experiment, *arguments)


@lru_cache(maxsize=1)
def _thread_pools(imported_modules: int) -> Any:
    """Find the loaded libraries' thread pools. That is slow, and only an import adds one."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
