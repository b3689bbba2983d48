"""An analogue link: each hop adds Gaussian noise to the value."""

import math
from functools import cached_property

import numpy as np

from sensimnet.core.arrays import FloatArray
from sensimnet.core.draws import Draws
from sensimnet.network.links.base import Carrier, LinkKind
from sensimnet.network.spec import Node, Sensor


class GaussianLink(LinkKind):
    """A hop's distortion is 1 / SNR: its noise, as a share of the sensor's variance."""

    quantises = False

    def distortions(self, snr: FloatArray) -> FloatArray:
        return 1 / np.maximum(snr, 1e-30)

    def link_variance(self, sensor: Sensor, distortions: FloatArray) -> float:
        given = sensor.link_noise_variance * len(distortions)
        return float(given + sensor.variance * distortions.sum())

    def drawn_variance(self, sensor: Sensor, distortions: FloatArray) -> float:
        return sum(_hop_variance(sensor, distortion) for distortion in distortions.tolist())

    def carry(
        self, sensor: Sensor, payloads: FloatArray, distortions: FloatArray, draws: Draws
    ) -> FloatArray:
        std = math.sqrt(self.drawn_variance(sensor, distortions))
        if not std:
            return payloads
        return payloads + draws.stream("route noise", sensor.name).normal(0, std, payloads.shape)

    def carrier(self, node: Node, distortion: float, draws: Draws) -> Carrier | None:
        if not (distortion or self._adds_noise):
            return None
        normal = draws.singly(np.random.Generator.standard_normal, "link noise", node.name)

        def carry(sensor: Sensor, payload: float) -> float:
            variance = _hop_variance(sensor, distortion)
            return payload + math.sqrt(variance) * normal() if variance else payload

        return carry

    @cached_property
    def _adds_noise(self) -> bool:
        return any(sensor.link_noise_variance for sensor in self.spec.sensors)


def _hop_variance(sensor: Sensor, distortion: float) -> float:
    return sensor.link_noise_variance + sensor.variance * distortion
