"""The `optimal` policy: a search for the best plan, and a proof that none is better."""

from sensimnet.allocation.optimal.planner import OPTIMAL

__all__ = ["OPTIMAL"]
