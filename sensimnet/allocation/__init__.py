"""Planning: how many replicas each sensor takes, and the regression to run on them."""

from sensimnet.allocation.base import Policy
from sensimnet.allocation.budget import Budget
from sensimnet.allocation.control import Controller, RunningController
from sensimnet.allocation.problem import Problem
from sensimnet.allocation.registry import (
    controller,
    find_policy,
    is_built_in,
    known_policies,
    load_plugin,
    policy,
)
from sensimnet.allocation.scoring import mse_on
from sensimnet.allocation.solve import (
    allocate,
    allocate_each,
    cheapest_plans,
    given_plan,
    given_rules,
)

__all__ = [
    "Budget",
    "Controller",
    "Policy",
    "Problem",
    "RunningController",
    "allocate",
    "allocate_each",
    "cheapest_plans",
    "controller",
    "find_policy",
    "given_plan",
    "given_rules",
    "is_built_in",
    "known_policies",
    "load_plugin",
    "mse_on",
    "policy",
]
