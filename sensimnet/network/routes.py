"""Which way each node's frames go."""

from collections.abc import Collection

import numpy as np

from sensimnet.core.arrays import BoolArray, IntArray
from sensimnet.network.channel import Channel
from sensimnet.network.radios.base import Radio, from_db, intact
from sensimnet.network.spec import NetworkSpec

USABLE_DELIVERY = 0.01  # No route takes a link that delivers less.


def find_routes(
    spec: NetworkSpec, channel: Channel, dead: Collection[int]
) -> tuple[IntArray, BoolArray]:
    """Return each node's next hop, by least expected transmissions, and whether it has a route.

    A node with no route sends straight to the fusion centre, in vain.
    """
    fusion = len(spec.nodes)
    usable = channel.delivery >= USABLE_DELIVERY
    usable[list(dead)] = usable[:, list(dead)] = usable[fusion] = False
    next_hop, routed = np.full(fusion, fusion), usable[:fusion, fusion].copy()
    etx = 1 / np.where(usable, channel.delivery, np.nan)
    # A relay needs a transmission of its own, so it helps only where it saves more than one.
    helps = etx + 1 < np.nan_to_num(etx[:, [fusion]], nan=np.inf)
    if spec.routing == "direct" or not helps[:, :fusion].any():
        return next_hop, routed

    import networkx as nx

    helps[:, fusion] = usable[:, fusion]
    # Of equal routes the stronger wins, and then the first by name: never the first listed.
    weight = etx + 1e-9 / (1 + channel.snr)
    names = spec.radio_names
    by_name = np.argsort(names)
    receivers, senders = (by_name[part] for part in np.nonzero(helps[np.ix_(by_name, by_name)].T))
    graph = nx.DiGraph()
    graph.add_node(fusion)
    graph.add_weighted_edges_from(
        zip(receivers.tolist(), senders.tolist(), weight[senders, receivers].tolist(), strict=True)
    )
    nearer, _ = nx.dijkstra_predecessor_and_distance(graph, fusion)
    for node, hops in nearer.items():
        if hops:
            next_hop[node], routed[node] = hops[0], True
    return next_hop, routed


def explain_unreachable(spec: NetworkSpec, channel: Channel, routed: BoolArray, node: int) -> str:
    """Name a node that has no route, and say by how much its best link falls short."""
    names, fusion = spec.radio_names, len(spec.nodes)
    relays = np.flatnonzero(routed).tolist() if spec.routing == "etx" else []
    by_snr = spec.path_loss is not None
    quality = (channel.snr if by_snr else channel.delivery)[node]
    best = max([fusion, *relays], key=lambda receiver: quality[receiver])
    snr_db = 10 * np.log10(max(channel.snr[node, best], 1e-300))
    short_db = _usable_snr_db(spec.radio, channel.link.has_crc) - snr_db
    if short_db > 0 and (by_snr or channel.link.has_crc):
        shortfall = f"has an SNR of {snr_db:.1f} dB, which is {short_db:.1f} dB short"
    else:
        delivery = channel.delivery[node, best]
        shortfall = f"delivers {delivery:.2%} of frames, short of the {USABLE_DELIVERY:.0%} needed"
    return f'Node "{names[node]}" is unreachable: its best link, to "{names[best]}", {shortfall}.'


def _usable_snr_db(radio: Radio, has_crc: bool) -> float:
    """Return the least SNR at which a link is usable."""
    if not has_crc:
        return radio.lock_db
    snr_db = np.arange(radio.lock_db, 5, 0.01)
    error_rate = radio.bit_error_rate(from_db(snr_db))
    delivery = intact(error_rate, 8 * radio.frame_bytes)
    return float(snr_db[np.argmax(delivery >= USABLE_DELIVERY)])
