"""Reading any estimator back from its `to_dict`."""

from collections.abc import Callable

from sensimnet.core.estimator import Estimator
from sensimnet.fusion.linear import LinearEstimator
from sensimnet.fusion.stored import Stored

# By `kind`: what reads the numbers, given how many sensors the plan has.
ESTIMATORS: dict[str, Callable[[Stored, int], Estimator]] = {
    "linear": LinearEstimator.from_dict,
}


def read_estimator(data: object, sensors: int) -> Estimator:
    """Return the estimator that `to_dict` gave, or raise `InputError` to name the bad entry."""
    stored = Stored(data, "estimator")
    return ESTIMATORS[stored.word("kind", ESTIMATORS)](stored, sensors)
