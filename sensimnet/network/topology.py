"""A network's links and routes at one time."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sensimnet.core.arrays import BoolArray, FloatArray, IntArray
from sensimnet.network.channel import Channel
from sensimnet.network.links import LinkKind
from sensimnet.network.spec import NetworkSpec


@dataclass(frozen=True, eq=False)
class Topology:
    """Nodes are numbered as listed, and the fusion centre last."""

    spec: NetworkSpec
    channel: Channel
    next_hop: IntArray  # (nodes,)
    routed: BoolArray  # (nodes,) false for a node that is dead, or that sends in vain
    dead: frozenset[int]

    @property
    def link(self) -> LinkKind:
        return self.channel.link

    @property
    def fusion(self) -> int:
        """The number of the fusion centre."""
        return len(self.spec.nodes)

    @cached_property
    def paths(self) -> tuple[tuple[int, ...], ...]:
        """For each sensor, the nodes that send its frames: its own, then each relay."""
        index = {node.name: place for place, node in enumerate(self.spec.nodes)}
        next_hop, fusion = self.next_hop.tolist(), self.fusion
        paths = []
        for sensor in self.spec.sensors:
            path = [index[sensor.node]]
            while next_hop[path[-1]] != fusion:
                path.append(next_hop[path[-1]])
            paths.append(tuple(path))
        return tuple(paths)

    @property
    def cut_off(self) -> BoolArray:
        """For each sensor, whether its node is dead or has no route."""
        return ~self.routed[[path[0] for path in self.paths]]

    @cached_property
    def distortion(self) -> FloatArray:
        """For each node, how much its hop changes a frame, in the link's own measure."""
        return self.link.distortions(self.along_routes(self.channel.snr))

    def distortions(self, sensor: int) -> FloatArray:
        """Return the distortion of each hop of a sensor's route."""
        return self._distortions[sensor]

    @cached_property
    def _distortions(self) -> list[FloatArray]:
        return [self.distortion[list(path)] for path in self.paths]

    def along_routes(self, table: FloatArray) -> FloatArray:
        """Return each node's entry, for the link to its next hop, of a table of the channel."""
        return table[np.arange(self.fusion), self.next_hop]
