"""The timeline of one round."""

import itertools
from collections import Counter

import pytest

from sensimnet.core.streams import Streams
from sensimnet.simulation import timeline
from tests.simulation.networks import both_ways, build


def spans_of(case, seed=0):
    return timeline(case.plan, case.world, case.deployment, Streams(seed))


def test_a_frame_and_its_ack_and_a_frame_that_is_lost():
    case = build([1, 1], acks=True, max_retries=0, node={"b": {"loss": 1.0}})
    assert sorted(spans_of(case), key=lambda span: span.node) == [
        ("a", "wake", 0, 1000),
        ("a", "listen", 1000, 1192),
        ("a", "transmit", 1192, 1800),
        ("a", "listen", 1800, 2344),
        ("b", "wake", 0, 1000),
        ("b", "listen", 2664, 2856),
        ("b", "lost", 2856, 3464),
        ("b", "listen", 3464, 4328),
        ("fusion", "ack", 1992, 2344),
    ]


@pytest.mark.parametrize("seed", range(5))
def test_under_contention_the_spans_tile_each_nodes_time_awake(seed):
    links = both_ways(a_c=0.9, b_c=0.9, c_fusion=0.9, a_b=0.1)
    case = build([4, 4, 4], mac="csma", acks=True, measured_delivery=links)
    spans, outcome = spans_of(case, seed), case.run(1, "events", seed=seed)
    for node, state_us in outcome.node_state_us.items():
        own = [span for span in spans if span.node == node]
        assert all(one.end_us == next_.start_us for one, next_ in itertools.pairwise(own))
        assert (own[0].start_us, own[-1].end_us) == (0, 1_000_000 - state_us["sleep"])
    states = Counter(span.state for span in spans)
    assert set(states) == {"wake", "listen", "backoff", "transmit", "lost", "ack"}
    assert states["transmit"] + states["lost"] == outcome.transmissions


def test_a_long_round_is_cut_short():
    assert len(spans_of(build([600, 600]))) == 2000
