"""A network's costs as linear constraints on a plan."""

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from sensimnet.allocation.constraints import Constraints
from sensimnet.core.costs import Costs, Resource


class Resources:
    """What plans use on one network, with no limit set yet. All budgets share it.

    What a node pays once goes to its sensor if it serves only one, and else to the group of
    sensors that it serves. Relays that serve the same sensors are one group.
    """

    def __init__(self, costs: Costs) -> None:
        self._costs = costs
        served = costs.serves.sum(axis=1)
        self._lone = np.flatnonzero(served == 1)
        self._lone_sensor = costs.serves[self._lone].argmax(axis=1)
        self._shared = np.flatnonzero(served > 1)
        first: dict[bytes, int] = {}
        alike = [
            first.setdefault(costs.serves[node].tobytes(), node) for node in self._shared.tolist()
        ]
        leaders, self._group = np.unique(np.array(alike, dtype=np.int64), return_inverse=True)
        self._groups = costs.serves[leaders]
        self._once_mj = costs.wake_mj + costs.sleep_mj * costs.optional
        self.idle_mj = costs.sleep_mj * np.logical_not(costs.optional)  # Paid whatever the plan.

    @cached_property
    def node_energy(self) -> Constraints:
        """Each node's energy above `idle_mj`."""
        costs, unlimited = self._costs, np.full(len(self.idle_mj), np.inf)
        return self.of(Resource(costs.replica_mj, costs.awake_mj, self._once_mj, unlimited))

    @cached_property
    def energy(self) -> Constraints:
        """All the nodes' energy above `idle_mj`."""
        costs = self._costs
        return self._total(costs.replica_mj.sum(axis=0), costs.awake_mj.sum(axis=0), self._once_mj)

    @cached_property
    def replicas(self) -> Constraints:
        """The readings."""
        return self._total(per_replica=1)

    @cached_property
    def frames(self) -> Constraints:
        """The frames that sensors make, before any is relayed or sent again."""
        costs = self._costs
        if costs.packed:
            return self._total(per_node=costs.carries.any(axis=1))
        return self._total(~costs.one_frame, costs.one_frame)

    @cached_property
    def nodes(self) -> Constraints:
        """The nodes that serve an awake sensor."""
        return self._total(per_node=1)

    @cached_property
    def channel(self) -> Constraints:
        """The time on the channel, in microseconds."""
        return self._total(self._costs.replica_us, self._costs.awake_us)

    def of(self, resource: Resource) -> Constraints:
        """Return a resource's rows."""
        count, per_node = len(resource.capacity), resource.per_node
        row = np.arange(len(per_node)) % count
        per_awake, per_group = np.array(resource.per_awake), np.zeros((count, len(self._groups)))
        np.add.at(per_awake, (row[self._lone], self._lone_sensor), per_node[self._lone])
        np.add.at(per_group, (row[self._shared], self._group), per_node[self._shared])
        return Constraints(
            resource.per_replica, per_awake, per_group, self._groups, resource.capacity
        )

    def _total(
        self, per_replica: ArrayLike = 0, per_awake: ArrayLike = 0, per_node: ArrayLike = 0
    ) -> Constraints:
        nodes, sensors = self._costs.serves.shape
        row = np.zeros((1, sensors))
        by_node = np.add(np.zeros(nodes), per_node)
        unlimited = np.full(1, np.inf)
        return self.of(
            Resource(np.add(row, per_replica), np.add(row, per_awake), by_node, unlimited)
        )
