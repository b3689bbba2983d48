"""What a policy decides, and what the closed form expects of it."""

from dataclasses import dataclass, field

from sensimnet.core.arrays import FloatArray, IntArray
from sensimnet.core.estimator import Estimator
from sensimnet.core.model import LinearModel
from sensimnet.core.sending import SendingRule


@dataclass(frozen=True, eq=False)
class Plan:
    """Replicas for each sensor, and the regression that the fusion centre runs on their means.

    Predictions are for the training rows. A bound is `None` where none is claimed. A plan that
    comes from planning also has each sensor's sending rule, and the fusion centre's estimator.
    """

    sensors: tuple[str, ...]
    replicas: IntArray
    coefficients: FloatArray
    intercept: float
    predicted_mse: float
    predicted_energy_mj: float
    predicted_lifetime_days: float
    prediction_exact: bool = True
    mse_lower_bound: float | None = None  # No plan within the budget has less error.
    energy_lower_bound_mj: float | None = None  # No plan reaches `target_mse` with less energy.
    proved: bool = False  # The bound meets the plan: none is better.
    predicted_frames_per_round: float = 0.0
    predicted_node_energy_mj: FloatArray | None = field(default=None, repr=False)
    rules: tuple[SendingRule, ...] = field(default=(), repr=False)
    estimator: Estimator | None = field(default=None, repr=False)

    @property
    def model(self) -> LinearModel:
        """The regression alone."""
        return LinearModel(self.coefficients, self.intercept)

    @property
    def timed(self) -> bool:
        """Whether a sensor may skip rounds, or sends what it remembers."""
        return any(rule.timed for rule in self.rules)
