"""The estimators: how the fusion centre turns what it heard into an answer."""

from sensimnet.fusion.completion import FusionSettings, complete, linear_plan, without_wrappers
from sensimnet.fusion.kalman import KalmanEstimator
from sensimnet.fusion.linear import LinearEstimator
from sensimnet.fusion.table import read_estimator
from sensimnet.fusion.training import Training

__all__ = [
    "FusionSettings",
    "KalmanEstimator",
    "LinearEstimator",
    "Training",
    "complete",
    "linear_plan",
    "read_estimator",
    "without_wrappers",
]
