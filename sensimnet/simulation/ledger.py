"""The one ledger: each node's time in each state, from which all energy and charge follow."""

from dataclasses import dataclass, field

import numpy as np

from sensimnet.core.arrays import BoolArray, FloatArray, IntArray
from sensimnet.network.spec import NEVER_US
from sensimnet.network.supply import Battery


@dataclass(frozen=True, eq=False)
class Usage:
    """What nodes did while awake, over some rounds. Each array is (nodes,)."""

    wake_us: IntArray
    receive_us: IntArray
    transmit_us: IntArray
    reading_mj: FloatArray
    gave_out_us: dict[int, int] = field(default_factory=dict)  # When a supply could not pay.


class Ledger:
    """Whole microseconds by node and state. What a live node does not spend awake, it sleeps.

    The `guard_share` of that is spent listening early for a beacon. It is booked as it builds up.
    """

    def __init__(self, supply: Battery, guard_share: float = 0.0) -> None:
        radio, nodes = supply.spec.radio, len(supply.spec.nodes)
        self.supply = supply
        self.mj_per_us = {
            "sleep": radio.mj_per_us(radio.sleep_ma),
            "wake": radio.mj_per_us(radio.rx_ma),
            "receive": radio.mj_per_us(radio.rx_ma),
            "transmit": radio.mj_per_us(radio.tx_ma),
        }
        self._guard_share = guard_share
        self._guard_mj_per_us = self.mj_per_us["receive"] - self.mj_per_us["sleep"]  # Above sleep.
        if guard_share:
            self.mj_per_us["guard"] = self.mj_per_us["receive"]
        self.resting_mj_per_us = self.mj_per_us["sleep"] + guard_share * self._guard_mj_per_us
        self.idle_mj_per_us = supply.leak_mj_per_us + self.resting_mj_per_us
        self.state_us = {state: np.zeros(nodes, dtype=np.int64) for state in self.mj_per_us}
        self.reading_mj = np.zeros(nodes)
        self.live_us = np.zeros(nodes, dtype=np.int64)
        self.charge_mj = supply.capacity_mj
        self.flat: BoolArray = np.zeros(nodes, dtype=bool)
        self.emptied_us = np.full(nodes, NEVER_US)  # When each first ran flat.

    def state_mj(self) -> dict[str, FloatArray]:
        """Return each node's energy so far, by state and for its readings."""
        by_state = {
            state: self.state_us[state].astype(np.float64) * power
            for state, power in self.mj_per_us.items()
        }
        return by_state | {"reading": self.reading_mj}

    def used_mj(self) -> FloatArray:
        """Return each node's energy so far."""
        used_mj: FloatArray = np.add.reduce(list(self.state_mj().values()))
        return used_mj

    def book(self, usage: Usage, span_us: range, live_us: IntArray) -> IntArray:
        """Enter what each node did in the first `live_us` of a span, or until it ran flat.

        Return how long each really lived.
        """
        awake_us = usage.wake_us + usage.receive_us + usage.transmit_us
        live_us, ran_flat = live_us.copy(), list(usage.gave_out_us)
        for node, time_us in usage.gave_out_us.items():
            live_us[node] = time_us - span_us.start
        charge_mj = self._charge_after(usage, live_us, live_us - awake_us, span_us)

        # Nodes never overspend while awake, so an overdraft is sleep that did not take place.
        overdrawn = np.flatnonzero((charge_mj < 0) & (live_us > 0) & (self.idle_mj_per_us > 0))
        if len(overdrawn):
            overdraft_us = np.ceil(-charge_mj[overdrawn] / self.idle_mj_per_us[overdrawn])
            unpaid_us = np.minimum(overdraft_us, (live_us - awake_us)[overdrawn])
            live_us[overdrawn] -= unpaid_us.astype(np.int64)
            charge_mj = self._charge_after(usage, live_us, live_us - awake_us, span_us)
        for node in [*ran_flat, *overdrawn.tolist()]:
            self.flat[node] = True
            self.emptied_us[node] = min(self.emptied_us[node], span_us.start + live_us[node])

        self.state_us["wake"] += usage.wake_us
        self.state_us["receive"] += usage.receive_us
        self.state_us["transmit"] += usage.transmit_us
        self.state_us["sleep"] += live_us - awake_us
        self.reading_mj += usage.reading_mj
        self.live_us += live_us
        if self._guard_share:
            resting_us = self.state_us["sleep"] + self.state_us["guard"]
            guard_us = np.minimum((self._guard_share * self.live_us).astype(np.int64), resting_us)
            self.state_us |= {"sleep": resting_us - guard_us, "guard": guard_us}
        self.charge_mj = charge_mj
        return live_us

    def _charge_after(
        self, usage: Usage, live_us: IntArray, sleep_us: IntArray, span_us: range
    ) -> FloatArray:
        power = self.mj_per_us
        used_mj = usage.reading_mj + sleep_us * power["sleep"] + usage.wake_us * power["wake"]
        used_mj += usage.receive_us * power["receive"] + usage.transmit_us * power["transmit"]
        used_mj += self._guard_share * self._guard_mj_per_us * live_us
        return self.supply.drain(self.charge_mj, used_mj, live_us, span_us)
