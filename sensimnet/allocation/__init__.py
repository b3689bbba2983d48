"""Planning: how many replicas each sensor takes, and the regression to run on them."""

from sensimnet.allocation.base import Policy, PolicyFailed
from sensimnet.allocation.budget import Budget
from sensimnet.allocation.problem import Problem
from sensimnet.allocation.registry import find_policy, known_policies, load_plugin, policy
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
    "Policy",
    "PolicyFailed",
    "Problem",
    "allocate",
    "allocate_each",
    "cheapest_plans",
    "find_policy",
    "given_plan",
    "given_rules",
    "known_policies",
    "load_plugin",
    "mse_on",
    "policy",
]
