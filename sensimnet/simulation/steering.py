"""A controller's side of a run: what it is shown, and how long its request stands."""

import numpy as np

from sensimnet.core.control import Control, Seen
from sensimnet.core.estimator import Fused
from sensimnet.core.moments import Moments
from sensimnet.core.plan import Plan
from sensimnet.simulation.engine import Arrivals
from sensimnet.simulation.network_state import NetworkState


class Steering:
    _plan: Plan

    def __init__(self, control: Control, moments: Moments, network: NetworkState) -> None:
        self._control, self._network = control, network
        self._nodes = network.deployment.spec.radio_names[:-1]
        self._heard = np.zeros(len(moments.names), dtype=np.int64)
        self._estimates, self._answers = moments.mean, moments.target_means
        self.rounds_left = 0

    def plan(self) -> Plan:
        """Return the plan for the next round, and ask for one if the last has run out."""
        if not self.rounds_left:
            self._plan, self.rounds_left = self._control.ask(self._seen())
        return self._plan

    def played(self, rounds: int, arrivals: Arrivals, fused: Fused) -> None:
        self.rounds_left -= rounds
        self._heard = arrivals.frames[:, -1]
        self._estimates, self._answers = fused.estimates[:, -1], fused.answers[:, -1]
        self._control.played(rounds, whole=not self._network.deployment.dead)

    def _seen(self) -> Seen:
        ledger, answers = self._network.ledger, self._answers
        share = ledger.charge_mj / np.maximum(ledger.supply.capacity_mj, 1e-300) * ~ledger.flat
        return Seen(
            round=self._network.round,
            heard=self._heard.copy(),
            estimates=self._estimates.copy(),
            answer=answers.item() if len(answers) == 1 else answers.copy(),
            battery=dict(zip(self._nodes, share.clip(0, 1).tolist(), strict=True)),
            spent_mj=float(ledger.used_mj().sum()),
        )
