"""A round under CSMA/CA, followed from the instant at which all nodes start until all are done.

Nothing is drawn at random. Each node is a set of probabilities, and meets the others' mean rates.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from sensimnet.core.arrays import FloatArray
from sensimnet.network.contention.air import Air
from sensimnet.network.contention.backoff import Senders
from sensimnet.network.contention.clock import step_edges_us
from sensimnet.network.contention.crowd import Crowd
from sensimnet.network.contention.queues import Queues
from sensimnet.network.radios.ieee802154 import TURNAROUND_US

_UNFINISHED = 1e-4  # The share of a node's frames that may be left when the burst counts as over.


@dataclass(frozen=True, eq=False)
class Burst:
    """What one node of each group does in each step, on average. Tables are (steps, groups)."""

    crowd: Crowd
    edges_us: FloatArray  # (steps + 1,)
    holding: FloatArray  # The chance that it has a frame in hand when the step ends.
    working_us: FloatArray  # The time with a frame in hand, counted when each wait starts.
    transmissions: FloatArray
    receptions: FloatArray  # Of its frames by its next hop, with duplicates.
    delivered: FloatArray  # First copies for which the next hop had room.


def follow_burst(crowd: Crowd) -> Burst:
    """Step through the round. What is not across at its end is late, and is not delivered."""
    end_us = max(crowd.spec.period_us - crowd.radio.wake_us, 0)
    tables = map(np.array, zip(*_steps(crowd, end_us), strict=True))
    holding, working_us, sent, received, delivered = tables
    edges_us = step_edges_us(end_us)[: len(holding) + 1]
    # A frame that would outlast the round is not sent.
    latest_us = end_us - TURNAROUND_US - crowd.radio.frame_us
    timely = np.clip((latest_us - edges_us[:-1]) / np.diff(edges_us), 0, 1)[:, None]
    return Burst(crowd, edges_us, holding, working_us, sent * timely, received * timely, delivered)


def _steps(crowd: Crowd, end_us: int) -> Iterator[tuple[FloatArray, ...]]:
    air, senders, queues = Air(crowd), Senders(crowd, end_us), Queues(crowd)
    unfinished = _UNFINISHED * (crowd.own_frames + crowd.others_frames)
    backoff_us = working_us = held_back = np.zeros(len(crowd.size))
    # Checks whose backoffs also start in the step are not known in time: the last step's stand in.
    prompt_per_us = np.zeros(len(crowd.size))
    for step_us in np.diff(step_edges_us(end_us)).tolist():
        chances = air.advance(senders.checks_due / step_us + prompt_per_us, step_us)
        flows, held = senders.flows(chances), senders.holding
        begun = queues.begin(flows, held_back)
        actions = senders.advance(flows, begun)
        holding = senders.holding
        delivered = queues.accept(flows.delivered[0] + begun * flows.delivered[1], holding)
        worked_us = actions.backoff_us + actions.exchange_us
        sent = actions.transmissions
        yield holding, worked_us, sent, sent * chances.received, delivered
        if (queues.waiting + holding < unfinished).all():
            return
        prompt_per_us = actions.checks / step_us * (holding / np.maximum(held, holding + 1e-300))
        backoff_us, working_us = backoff_us + actions.backoff_us, working_us + worked_us
        held_back = _held_back(queues.begun, backoff_us / working_us, holding)


def _held_back(begun: FloatArray, backoff_share: FloatArray, holding: FloatArray) -> FloatArray:
    """Return the mean number of frames behind the one in hand, once a node may have run out.

    A frame's time is random in its backoffs, which are uniform. So the number of frames done is
    spread evenly, to `backoff_share * sqrt(begun)` either side of its mean, and a node that is
    still at work lies in the slowest share `holding` of that range.
    """
    behind: FloatArray = np.maximum(backoff_share * np.sqrt(begun) * holding - 0.5, 0)
    return behind
