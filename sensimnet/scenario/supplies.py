"""Each node's supply: a named cell, any figures that override it, and its harvest."""

from dataclasses import replace
from typing import Any

from sensimnet.data import Rows
from sensimnet.network import NetworkSpec
from sensimnet.network.supply.cells import CELLS, UNNAMED, Cell
from sensimnet.scenario.harvest import harvests
from sensimnet.scenario.schema import Scenario
from sensimnet.scenario.values import spread
from sensimnet.scenario.world import BuiltWorld


def supplied(
    spec: NetworkSpec, scenario: Scenario, built: BuiltWorld, rows: Rows | None
) -> NetworkSpec:
    """Return the network with what `[nodes]` says of its supplies."""
    names = [node.name for node in spec.nodes]
    given: dict[str, list[Any]] = {
        key: spread(getattr(scenario.nodes, key), names, f"nodes.{key}", None, "node")
        for key in ("battery", *Cell._fields)
    }
    nodes = []
    for place, harvest in enumerate(harvests(scenario, names, rows, built)):
        own = {key: values[place] for key, values in given.items() if values[place] is not None}
        cell = CELLS.get(own.pop("battery", ""), UNNAMED)
        nodes.append(replace(spec.nodes[place], **cell._asdict() | own, harvest=harvest))
    kind = "harvest" if any(node.harvest for node in nodes) else "battery"
    return replace(spec, nodes=tuple(nodes), supply=kind)
