"""A scenario's measured links: from a file, or from a NetworkX graph."""

from collections import defaultdict
from numbers import Real
from pathlib import Path
from statistics import fmean

from sensimnet.core.errors import InputError
from sensimnet.data import read_links
from sensimnet.data.network_files import MeasuredLinks
from sensimnet.scenario.objects import ScenarioObject


def links_of(source: str) -> MeasuredLinks:
    """Return the links of `network.links`. An undirected edge is a link each way."""
    if not isinstance(source, ScenarioObject):
        return read_links(Path(source))
    graph = source.value
    if len({str(node) for node in graph}) < len(graph):
        raise InputError('network.links has two nodes of one name, such as 1 and "1". Rename one.')
    measured = defaultdict(list)
    for sender, receiver, chance in graph.to_directed(as_view=True).edges(data="delivery"):
        if not (isinstance(chance, Real) and 0 <= float(chance) <= 1):
            found = "no delivery" if chance is None else f"a delivery of {chance!r}"
            raise InputError(
                f'network.links: the edge from "{sender}" to "{receiver}" has {found}. Give the '
                "chance that a frame arrives, from 0 to 1: graph.add_edge(a, b, delivery=0.9)."
            )
        if sender != receiver:
            measured[str(sender), str(receiver)].append(float(chance))
    return MeasuredLinks(
        {pair: fmean(chances) for pair, chances in measured.items()}, (), source.sha256
    )
