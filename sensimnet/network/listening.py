"""A network whose nodes are told in each round what to send."""

from dataclasses import dataclass, fields, replace
from functools import cached_property

from sensimnet.core.costs import Costs
from sensimnet.network.deployment import Deployment


@dataclass(frozen=True, eq=False)
class Listening(Deployment):
    """A node that wakes also pays to hear the request. Any may be asked, so all are installed."""

    share: float = 1.0  # Of the rounds, those with a request.

    @classmethod
    def of(cls, deployment: Deployment, share: float = 1.0) -> "Listening":
        parts = {each.name: getattr(deployment, each.name) for each in fields(Deployment)}
        return cls(**parts, share=share)

    @property
    def hearing_mj(self) -> float:
        radio = self.spec.radio
        return radio.request_us * radio.mj_per_us(radio.rx_ma - radio.sleep_ma)

    @cached_property
    def costs(self) -> Costs:
        costs, radio = super().costs, self.spec.radio
        return replace(
            costs,
            wake_mj=costs.wake_mj + self.share * self.hearing_mj,
            available_us=costs.available_us - radio.request_us,
            optional=False,
        )
