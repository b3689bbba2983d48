"""A network whose nodes are told in each round what to send."""

from dataclasses import fields, replace
from functools import cached_property

from sensimnet.core.costs import Costs
from sensimnet.network.deployment import Deployment


class Listening(Deployment):
    """A node that wakes also pays to hear the request. Any may be asked, so all are installed."""

    @classmethod
    def of(cls, deployment: Deployment) -> "Listening":
        return cls(**{each.name: getattr(deployment, each.name) for each in fields(deployment)})

    @cached_property
    def costs(self) -> Costs:
        costs, radio = super().costs, self.spec.radio
        hearing_mj = radio.request_us * radio.mj_per_us(radio.rx_ma - radio.sleep_ma)
        return replace(
            costs,
            wake_mj=costs.wake_mj + hearing_mj,
            available_us=costs.available_us - radio.request_us,
            optional=False,
        )
