"""Learners that see a few sensors a round."""

from sensimnet.learning.catalogue import LEARNERS, default_learner, make_learner
from sensimnet.learning.distributions import improvement_ratios
from sensimnet.learning.from_arrays import learn
from sensimnet.learning.pairwise import is_warming_up, learnt_moments
from sensimnet.learning.replay import Example, drawn_rows, replay
from sensimnet.learning.setting import Setting

__all__ = [
    "LEARNERS",
    "Example",
    "Setting",
    "default_learner",
    "drawn_rows",
    "improvement_ratios",
    "is_warming_up",
    "learn",
    "learnt_moments",
    "make_learner",
    "replay",
]
