"""LoRaWAN for planning: a frame's mean fate, its cost, and the limits on air time."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from sensimnet.core.arrays import BoolArray, FloatArray, IntArray, divided
from sensimnet.network.bursts import attempts_in_bursts
from sensimnet.network.costs import Costs, Hops, Limit, Packing
from sensimnet.network.curves import Load
from sensimnet.network.macs.lorawan.uplinks import Uplinks
from sensimnet.network.radios.lora import MOST_PAYLOAD_BYTES, WINDOW_DELAYS_US
from sensimnet.network.spec import NetworkSpec
from sensimnet.network.topology import Topology

_MOST_STEPS = 200
_SETTLED = 1e-7

_SHORTEST = "so the shortest period that fits is {enough} s, and run.period_s is {capacity:.9g}"


@dataclass(frozen=True, eq=False)
class PackedHops(Hops):
    """The means for a whole frame, which holds `values`."""

    values: IntArray
    sent: FloatArray  # How often it goes on the air.
    confirmed: FloatArray  # The chance that an ACK ends that.


def packed_hops(uplinks: Uplinks, topology: Topology, load: Load) -> PackedHops:
    """Return the means for each node's frame under this load.

    Retries add to the traffic that causes them, so the two are worked out in turn.
    """
    spec = topology.spec
    channel = topology.channel
    nodes = topology.fusion
    by_round = np.zeros((nodes, load.replicas.shape[1]), dtype=int)
    np.add.at(by_round, topology.homes, load.replicas.clip(max=1))
    sends = by_round > 0
    frames = sends.sum(axis=1)
    # A node that sleeps is asked what its first value would meet.
    values = (by_round.sum(axis=1) // frames.clip(1)).clip(1)
    # The chance that a node sends in the round of another node's frame.
    present = divided(sends @ (sends.sum(axis=0) - 1), frames.sum() - frames, 1.0) * (frames > 0)
    each_bytes = np.zeros(nodes, dtype=int)
    np.maximum.at(each_bytes, topology.homes, load.size_bytes)
    air_us = uplinks.air_us[np.arange(nodes), (values * each_bytes).clip(max=MOST_PAYLOAD_BYTES)]
    alone, acked = map(topology.along_routes, (channel.delivery, channel.ack_delivery))
    rivals = _Rivals(uplinks, air_us, topology.along_routes(channel.power), spec.period_us)
    again = np.minimum(2 * air_us / uplinks.spread_us, 1) / uplinks.channels
    next_us = air_us + uplinks.retry_us + uplinks.spread_us / 2

    sent = np.ones(nodes)
    repeated = np.zeros(nodes)
    for _ in range(_MOST_STEPS):
        clear = rivals.clear(sent * present)
        heard = alone * clear * (1 - again * repeated)
        before = sent
        delivery, sent, _, confirmed = attempts_in_bursts(spec, heard, acked, 0, next_us)
        # The share of attempts that follow a collision, after which both nodes try again.
        repeated = np.minimum(1 - clear, 1 - 1 / sent)
        if np.abs(sent - before).max() < _SETTLED:
            break
    confirmed = confirmed * spec.acks
    nothing = np.zeros(nodes)
    return PackedHops(
        delivery=delivery,
        sender_tx_us=sent * uplinks.holding(values),
        sender_rx_us=confirmed * uplinks.ack_us + (sent - confirmed) * uplinks.empty_us,
        receiver_tx_us=nothing,
        receiver_rx_us=nothing,
        absent_rx_us=nothing,
        silent_rx_us=nothing,
        channel_us=0.0,
        values=values,
        sent=sent,
        confirmed=confirmed,
    )


class _Rivals:
    """A frame of length T is hit by one of length T' with chance (T + T') / (period × channels).

    Its rivals are the other nodes at its spreading factor that it is too weak to survive.
    """

    def __init__(
        self, uplinks: Uplinks, air_us: IntArray, power: FloatArray, period_us: int
    ) -> None:
        self._kinds = []
        for factor, own_us in set(zip(uplinks.factor.tolist(), air_us.tolist(), strict=True)):
            rivals = np.flatnonzero(uplinks.factor == factor)
            rivals = rivals[np.argsort(-power[rivals], kind="stable")]
            indices = np.flatnonzero(air_us[rivals] == own_us)
            bearable = power[rivals[indices]] / uplinks.capture_ratio
            last = np.maximum(np.searchsorted(-power[rivals], -bearable) - 1, indices)
            hit = (own_us + air_us[rivals]) / period_us / uplinks.channels
            self._kinds.append((rivals, hit, indices, last))

    def clear(self, sent: FloatArray) -> FloatArray:
        """Return each node's chance of no collision, where each sends so often in a round."""
        clear = np.empty_like(sent)
        for rivals, hit, indices, last in self._kinds:
            missed = np.log1p(-np.minimum(sent[rivals] * hit, 1 - 1e-12))
            clear[rivals[indices]] = np.exp(missed.cumsum()[last] - missed[indices])
        return clear


def packed_costs(spec: NetworkSpec, uplinks: Uplinks, hops: PackedHops, costs: Costs) -> Costs:
    """Turn the costs of a frame for each value into those of one frame for each node.

    Time on the air grows in steps. Policies need a straight line, so they get the one with the
    mean slope that is exact for the frames of the load.
    """
    radio = uplinks.radio
    carries = costs.carries
    growth_us = hops.sent * (uplinks.full_us - uplinks.air_us[:, uplinks.radio.payload_bytes])
    value_us = growth_us / (uplinks.most_values - 1).clip(1)
    air_us = hops.sent[:, None] * radio.uplinks_us(uplinks.factor)
    packing = Packing(
        air_us=air_us,
        once_us=hops.sender_tx_us - hops.values * value_us,
        value_us=value_us,
        byte_us=(air_us[:, -1] - air_us[:, uplinks.radio.payload_bytes]) / (air_us.shape[1] - 2),
    )
    value_mj = value_us * radio.tx_mj_per_us
    whole_mj = costs.frame_mj.max(axis=1)
    return replace(
        costs,
        wake_mj=costs.wake_mj + whole_mj - hops.values * value_mj,
        frame_mj=carries * value_mj[:, None],
        byte_mj=carries * packing.byte_us[:, None] * radio.tx_mj_per_us,
        packing=packing,
        futile=(hops.delivery == 0) @ carries,
        limits=(
            *_dwell_limit(uplinks, carries),
            *_period_limits(spec, uplinks, hops, carries, packing),
        ),
    )


def _period_limits(
    spec: NetworkSpec,
    uplinks: Uplinks,
    hops: PackedHops,
    carries: BoolArray,
    packing: Packing,
) -> Iterator[Limit]:
    """Yield the limits that a plan can break, the tightest first, in seconds of a period.

    No load changes which they are, or their order.
    """
    waiting_us = hops.confirmed * (WINDOW_DELAYS_US[0] + uplinks.ack_us)
    waiting_us += (hops.sent - hops.confirmed) * uplinks.closed_us + uplinks.radio.wake_us
    waiting_us += (hops.sent - 1) * (uplinks.retry_us - uplinks.closed_us + uplinks.spread_us / 2)
    full_us = uplinks.full_us.max()
    busy = 'leaves node "{node}" no time for its receive windows'
    again_us = (uplinks.retry_us + uplinks.spread_us).max() * (spec.attempts - 1)
    longest_us = uplinks.radio.wake_us + uplinks.closed_us.max() + again_us
    needs = [(spec.attempts * full_us + longest_us, busy, waiting_us, 1.0)]
    if limit := uplinks.radio.rules.air_limit(spec.duty_cycle, spec.airtime_s_per_day):
        over = f'takes node "{{node}}" over {limit.words} ({limit.key})'
        share = limit.share
        needs.append((spec.attempts * full_us / share, over, 0.0, share))

    capacity = np.full(len(carries), spec.period_s * (1 + 1e-11))
    for most_us, words, idle_us, share in sorted(needs, key=lambda need: -need[0]):
        if most_us > spec.period_us:
            per = {
                "waking": (packing.once_us + idle_us) / share / 1e6,
                "frames": carries * packing.value_us[:, None] / share / 1e6,
                "bytes": carries * packing.byte_us[:, None] / share / 1e6,
            }
            yield Limit(per, capacity, f"{words}, {_SHORTEST}")


def _dwell_limit(uplinks: Uplinks, carries: BoolArray) -> Iterator[Limit]:
    """Yield the limit on the values in a frame, if any node's largest would last too long."""
    radio = uplinks.radio
    dwell_us = uplinks.radio.rules.dwell_us
    if not dwell_us:
        return
    counts = range(1, uplinks.most_values.max() + 1)
    sizes = [radio.largest_payload_bytes(count, len(carries)) for count in counts]
    room = (radio.uplinks_us(uplinks.factor)[:, sizes] <= dwell_us).sum(axis=1, dtype=float)
    if (room < uplinks.most_values).any():
        words = (
            f'takes node "{{node}}" over the dwell time of {dwell_us / 1000:g} ms, at any period: '
            "a frame has room for {capacity:.0f} of its {used:.0f} values, unless "
            "radio.spreading_factor or radio.coding_rate is lowered"
        )
        per = {"width": 1.0 * carries, "width_bytes": carries / uplinks.radio.payload_bytes}
        yield Limit(per, room, words)
