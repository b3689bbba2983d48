"""A policy, its planner, and the checks that stand between a user's function and a plan."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from sensimnet.allocation import arguments
from sensimnet.allocation.budget import Budget
from sensimnet.allocation.limits import Limits
from sensimnet.allocation.problem import Problem
from sensimnet.core.arrays import IntArray
from sensimnet.core.errors import Infeasible, InputError, described
from sensimnet.core.plan import Plan
from sensimnet.core.streams import Streams


class PolicyFailed(Infeasible):
    """A policy raised an exception, or returned something that is not a plan within the budget."""


class Planner(Protocol):
    """Runs one policy on one problem, and keeps the work that budgets can share."""

    def plan(self, budget: Budget) -> Plan:
        """Return the plan for a budget of any kind, or raise `Infeasible`."""

    def cheapest(self, budget: Budget, by: str) -> Plan | None:
        """Return the plan of least "energy_mj" or "replicas" found to reach a `target_mse`."""


@dataclass(frozen=True)
class Policy:
    """A named function from `(problem, budget)`, and `rng` if it asks, to each sensor's replicas.

    With `refit`, its plans get the best coefficients for their replicas, not the fixed ones.
    A policy that decides more than replicas, or proves a bound, brings its own `planner`.
    """

    name: str
    function: Callable[..., Any]
    refit: bool = False
    summary: str = ""
    planner: "Callable[[Problem, Policy, Streams], Planner] | None" = None
    brief: bool = False  # Its planner is asked for a good plan soon, and for no proof.
    timed: bool = False  # Its plans may skip rounds.

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Call the function, so that one policy can build on another."""
        return self.function(*args, **kwargs)

    def replicas(self, limits: Limits, streams: Streams) -> IntArray:
        """Run the function and check what it returns. Every call gets the same random numbers."""
        wants_rng = "rng" in inspect.signature(self.function).parameters
        extra = {"rng": streams.get("policy", self.name)} if wants_rng else {}
        try:
            returned = self.function(limits.problem, limits, **extra)
        except Infeasible:
            raise
        except (Exception, SystemExit) as error:
            raise PolicyFailed(
                f'Policy "{self.name}" raised {described(error, self._source[0])}'
            ) from error
        return self._checked(returned, limits)

    def _checked(self, returned: Any, limits: Limits) -> IntArray:
        names = limits.problem.names
        if np.isscalar(returned) and len(names) > 1:
            raise self._failure(f"returned {returned!r}. Return the replicas of each sensor.")
        try:
            replicas = arguments.counts(returned, "its result", names)
        except InputError as error:
            raise self._failure(f"returned no plan: {error}") from None
        if objection := limits.objection(replicas):
            raise self._failure(
                f"returned a plan that {objection}. Check plans with budget.allows(replicas)."
            )
        return replicas

    def _failure(self, what: str) -> PolicyFailed:
        file, line = self._source
        place = f" ({file}, line {line})" if file else ""
        return PolicyFailed(f'Policy "{self.name}"{place} {what}')

    @property
    def _source(self) -> tuple[str, int]:
        """The file and line where the function is defined, as far as Python knows."""
        function = inspect.unwrap(getattr(self.function, "func", self.function))
        code = getattr(function, "__code__", None)
        return (code.co_filename, code.co_firstlineno) if code else ("", 0)
