"""A network through time: what each node has spent, who is alive, and how routes heal.

The one ledger holds each node's time in each state, from which all energy and charge follow.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from sensimnet.core.arrays import BoolArray, FloatArray, IntArray
from sensimnet.network import Deployment
from sensimnet.network.runtime import EventLog
from sensimnet.network.spec import NEVER_US
from sensimnet.network.supply import Battery
from sensimnet.simulation.sensing import Fault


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

    def __init__(self, supply: Battery, guard_share: float) -> None:
        radio = supply.spec.radio
        nodes = len(supply.spec.nodes)
        self.supply = supply
        asleep = radio.mj_per_us(radio.sleep_ma)
        listening = radio.mj_per_us(radio.rx_ma)
        self.mj_per_us = {
            "sleep": asleep,
            "wake": listening,
            "receive": listening,
            "transmit": radio.mj_per_us(radio.tx_ma),
        }
        if guard_share:
            self.mj_per_us["guard"] = listening
        self._guard_share = guard_share
        self._guard_mj_per_us = guard_share * (listening - asleep)  # Over all of a node's life.
        self.resting_mj_per_us = asleep + self._guard_mj_per_us
        self.idle_mj_per_us = supply.leak_mj_per_us + self.resting_mj_per_us
        self.state_us = {state: np.zeros(nodes, dtype=int) for state in self.mj_per_us}
        self.reading_mj = np.zeros(nodes)
        self.live_us = np.zeros(nodes, dtype=int)
        self.charge_mj = supply.capacity_mj
        self.flat: BoolArray = np.zeros(nodes, dtype=bool)
        self.emptied_us = np.full(nodes, NEVER_US)  # When each first ran flat.

    def state_mj(self) -> dict[str, FloatArray]:
        """Return each node's energy so far, by state and for its readings."""
        by_state = {
            state: self.state_us[state].astype(float) * power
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
        live_us = live_us.copy()
        for node, time_us in usage.gave_out_us.items():
            live_us[node] = time_us - span_us.start

        def charge_after(live_us: IntArray) -> FloatArray:
            power = self.mj_per_us
            sleep_mj = (live_us - awake_us) * power["sleep"]
            used_mj = usage.reading_mj + sleep_mj + usage.wake_us * power["wake"]
            used_mj += usage.receive_us * power["receive"] + usage.transmit_us * power["transmit"]
            used_mj += self._guard_mj_per_us * live_us
            return self.supply.drain(self.charge_mj, used_mj, live_us, span_us)

        # Nodes never overspend while awake, so an overdraft is sleep that did not take place.
        charge_mj = charge_after(live_us)
        overdrawn = np.flatnonzero((charge_mj < 0) & (live_us > 0) & (self.idle_mj_per_us > 0))
        if len(overdrawn):
            overdraft_us = np.ceil(-charge_mj[overdrawn] / self.idle_mj_per_us[overdrawn])
            unpaid_us = np.minimum(overdraft_us, (live_us - awake_us)[overdrawn])
            live_us[overdrawn] -= unpaid_us.astype(int)
            charge_mj = charge_after(live_us)
        for node in [*usage.gave_out_us, *overdrawn.tolist()]:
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
            guard_us = np.minimum((self._guard_share * self.live_us).astype(int), resting_us)
            self.state_us |= {"sleep": resting_us - guard_us, "guard": guard_us}
        self.charge_mj = charge_mj
        return live_us


class NetworkState:
    """Cuts a run into calm stretches, in which no node can die or come back, and single rounds.

    An engine need not watch a battery in a calm stretch. Any other round is played on its own,
    event by event, so a node dies between two frames on either engine.
    """

    def __init__(
        self, deployment: Deployment, faults: Sequence[Fault], log: EventLog | None
    ) -> None:
        self.deployment = deployment  # As healed.
        self.ledger = Ledger(deployment.supply, deployment.mac.guard_share)
        self.round = 0  # The next to be played.
        self._period_us = deployment.spec.period_us
        self._log = log
        nodes = deployment.fusion
        self._outages = [(node, 0, NEVER_US) for node in deployment.dead] + [
            (fault.index(deployment.spec.radio_names[:-1]), fault.start_us, fault.end_us)
            for fault in faults
            if fault.kind == "dead" and fault.start_us < fault.end_us
        ]
        self.alive: BoolArray = ~np.isin(np.arange(nodes), list(deployment.dead))
        self.off_us: IntArray = np.full(nodes, NEVER_US)  # When a fault next strikes a node.
        self._back_us = NEVER_US  # When a node may next come back.
        self.at_risk = self.alive  # The nodes that may die in the next round.
        self._round_mj = np.zeros(nodes)  # The most that a round could cost, when last alive.
        self._whole = True  # No node has died yet.
        self.whole_round_mj: float | None = None  # The mean for a round, until one did.

    @property
    def now_us(self) -> int:
        """The start of the next round."""
        return self.round * self._period_us

    def heal(self) -> bool:
        """Begin a stretch. If the set of dead nodes has changed, route round them and say so."""
        now_us = self.now_us
        was_alive = self.alive
        restart_us = self._restart_us()
        self.ledger.flat &= restart_us > now_us
        self.alive = ~self.ledger.flat
        self.off_us.fill(NEVER_US)
        self._outages = [outage for outage in self._outages if outage[2] > now_us]
        self._back_us = int(restart_us[self.ledger.flat].min(initial=NEVER_US))
        for node, start_us, end_us in self._outages:
            self._back_us = min(self._back_us, end_us)
            if start_us <= now_us:
                self.alive[node] = False
            self.off_us[node] = min(self.off_us[node], start_us)
        if self._log:
            self._log.begin_round(self.round)
            for node in np.flatnonzero(self.alive != was_alive).tolist():
                what, cause = ("revive", None) if self.alive[node] else ("die", "fault")
                self._log.add(now_us, node, what, cause=cause)

        dead = frozenset(np.flatnonzero(~self.alive).tolist())
        if dead == self.deployment.dead:
            return False
        self._whole = False
        before = self.deployment
        self.deployment = before.without(dead)
        if self._log:
            next_hop = self.deployment.next_hop
            for node in np.flatnonzero(self.alive & (next_hop != before.next_hop)).tolist():
                self._log.add(now_us, node, "reroute", peer=next_hop[node])
        return True

    def calm_rounds(self, worst_mj: FloatArray, most: int) -> int:
        """Return how many of `most` rounds are calm if none adds over `worst_mj` to sleep."""
        next_off_us = int(self.off_us[self.alive].min(initial=NEVER_US))
        most = min(
            most,
            (next_off_us - self.now_us) // self._period_us,
            -((self.now_us - self._back_us) // self._period_us),  # It sits out a round begun.
        )
        round_mj = worst_mj + self.ledger.idle_mj_per_us * self._period_us
        self._round_mj = np.where(self.alive, round_mj, self._round_mj)
        charge_mj = np.maximum(self.ledger.charge_mj, 0.0)
        self.at_risk = (charge_mj < round_mj) | (self.off_us < self.now_us + self._period_us)
        short = self.alive & (charge_mj < most * round_mj)
        return int((charge_mj[short] / round_mj[short]).min(initial=most))

    def pass_rounds(self, rounds: int, usage: Usage) -> None:
        """Enter rounds that were played in the ledger, with any deaths in them."""
        start_us = self.now_us
        self.round += rounds
        ledger = self.ledger
        span_us = range(start_us, self.now_us)
        live_us = (np.minimum(self.off_us, self.now_us) - start_us) * self.alive
        end_us = start_us + ledger.book(usage, span_us, live_us)
        died = self.alive & (ledger.flat | (end_us < self.now_us))
        self.alive = self.alive & ~died
        self._whole &= not died.any()
        if self._whole:
            self.whole_round_mj = float(ledger.used_mj().sum()) / self.round
        if self._log:
            for node in np.flatnonzero(died).tolist():
                cause = "battery" if ledger.flat[node] else "fault"
                self._log.add(int(end_us[node]), node, "die", cause=cause)

    def gone_for_good(self) -> BoolArray:
        """Return, for each node, whether it is dead and will not come back."""
        gone: BoolArray = self.ledger.flat & (self._restart_us() == NEVER_US)
        for node, start_us, end_us in self._outages:
            gone[node] |= start_us <= self.now_us and end_us == NEVER_US
        return gone

    def _restart_us(self) -> IntArray:
        ledger = self.ledger
        return ledger.supply.restart_us(ledger.flat, ledger.charge_mj, self._round_mj, self.now_us)
