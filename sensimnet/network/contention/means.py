"""From a burst to the means for one frame, such that a round's totals come out right."""

from collections.abc import Sequence

import numpy as np

from sensimnet.core.arrays import FloatArray, IntArray
from sensimnet.network.channel import Channel
from sensimnet.network.contention.burst import Burst, follow_burst
from sensimnet.network.contention.crowd import gather
from sensimnet.network.hops import Hops
from sensimnet.network.spec import NetworkSpec


def csma_hops(
    spec: NetworkSpec,
    channel: Channel,
    next_hop: IntArray,
    paths: Sequence[tuple[int, ...]],
    load: IntArray,
) -> Hops:
    """Return the means for each node's hop while the sensors take `load` replicas.

    A node with nothing to send gets the means that one frame of its own would meet. A relay's
    waiting is shared equally among the frames that it waits for, whether or not they come.
    """
    crowd = gather(spec, channel, next_hop, paths, load)
    radio, burst = crowd.radio, follow_burst(crowd)
    delivered = burst.delivered.sum(axis=0)
    frames = crowd.own_frames + crowd.at_relays(delivered)
    sending_us = burst.transmissions.sum(axis=0) * radio.frame_us
    answering_us = burst.receptions.sum(axis=0) * radio.ack_us * spec.acks

    # A relay's ACKs take the place of listening: of its waiting, and then of its backoffs.
    waiting_us = _waiting_us(burst) - crowd.at_relays(answering_us)
    contending_us = _working_us(burst) - sending_us + np.minimum(waiting_us, 0)
    each_waited_us = np.maximum(waiting_us, 0) / np.maximum(crowd.others_frames, 1e-300)
    listening_us = crowd.of_relay(each_waited_us, 0.0)[crowd.group_of]
    return Hops(
        delivery=np.minimum(delivered / frames, 1)[crowd.group_of],
        sender_tx_us=(sending_us / frames)[crowd.group_of],
        sender_rx_us=(np.maximum(contending_us, 0) / frames)[crowd.group_of],
        receiver_tx_us=(answering_us / frames)[crowd.group_of],
        receiver_rx_us=listening_us,
        absent_rx_us=listening_us,
        channel_us=radio.attempt_us(spec.acks),
    )


def _working_us(burst: Burst) -> FloatArray:
    """Return how long each node has a frame in hand. The round's end cuts its last wait short."""
    longest_us = burst.edges_us[-1] * np.minimum(
        burst.crowd.own_frames + burst.crowd.others_frames, 1
    )
    working_us: FloatArray = np.minimum(burst.working_us.sum(axis=0), longest_us)
    return working_us


def _waiting_us(burst: Burst) -> FloatArray:
    """Return how long each relay has no frame in hand while one of its feeders is still awake."""
    crowd, holding = burst.crowd, np.minimum(burst.holding.T, 1)
    fed = np.zeros((len(holding) + 1, holding.shape[1]))  # The chance that a feeder is awake.
    waiting = np.zeros_like(holding)
    if crowd.relays_ahead.any():
        for node in np.argsort(-crowd.relays_ahead).tolist():
            # A lone frame is either here or with a feeder; many frames are at both at once.
            only_fed = fed[node] * (1 - holding[node] * crowd.distinct[node])
            waiting[node] = np.minimum(1 - holding[node], only_fed)
            fed[crowd.relay[node]] += (holding[node] + waiting[node]) * (1 - fed[crowd.relay[node]])
    return np.asarray(np.trapezoid(waiting, burst.edges_us[1:]), dtype=np.float64)
