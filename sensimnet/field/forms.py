"""The forms in which a plan can be exported."""

import csv
import io
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sensimnet.core.errors import InputError, listed, suggestion
from sensimnet.core.files import refuse_foreign, write_atomically
from sensimnet.core.plan import FILE_BEGINNING, RULE_KEYS, Plan, installation_of, plan_json
from sensimnet.core.text import inert
from sensimnet.field import esphome, node_code, zigbee2mqtt
from sensimnet.rules import OUR_KINDS

COLUMNS = "sensor,node,replicas,coefficient,intercept,slot,next_hop,lifetime_days"


def plan_table(plan: Plan) -> str:
    """Return CSV with a line for each sensor, and then one for each relay.

    It has a further column only where the plan has something to put in it.
    """
    site = installation_of(plan)
    sensors = plan.to_dict()["sensors"]
    nodes = {node.node: node.model_dump() for node in site.nodes}
    columns = COLUMNS.split(",") + list(RULE_KEYS) * plan.timed
    columns += ["rule", "settings"] * any(
        one["settings"] or one["rule"] not in OUR_KINDS for one in sensors
    )
    columns += ["spreading_factor"] * any(node.spreading_factor for node in site.nodes)
    columns += ["installed"] * any(not node.installed for node in site.nodes)
    by_target = [f" {name}" for name in site.targets] if len(site.targets) > 1 else [""]
    weights = [f"{part}{target}" for target in by_target for part in ("coefficient", "intercept")]
    lines = []
    for sensor in sensors:
        pairs = np.column_stack([sensor.pop("coefficient"), plan.intercept]).ravel().tolist()
        lines.append(sensor | nodes[sensor["node"]] | dict(zip(weights, pairs, strict=True)))
    carriers = {sensor["node"] for sensor in sensors}
    lines += [node for name, node in nodes.items() if name not in carriers]
    columns = list(dict.fromkeys(columns + weights))
    if plan.model_name != "linear":  # The line's weights would not give the plan's answer.
        columns = [name for name in columns if not name.startswith(("coefficient", "intercept"))]
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(
        [columns, *([inert(line.get(column)) for column in columns] for line in lines)]
    )
    return text.getvalue()


class Form(NamedTuple):
    """One form of a plan."""

    text: Callable[[Plan], str]
    ending: str  # Of a file's name, by which `plan --export` and `Plan.save` choose the form.
    beginning: str  # Of the text. A file that begins otherwise is not ours to replace.

    def write(self, plan: Plan, path: Path) -> None:
        """Write the plan to a new file, or over an earlier export."""
        refuse_foreign(path, self.beginning)
        write_atomically(path, self.text(plan))


# By the name that `sensimnet export --to` takes.
FORMS = {
    "json": Form(plan_json, ".json", FILE_BEGINNING),
    "table": Form(plan_table, ".csv", COLUMNS[:20]),
    "c": Form(node_code.c_header, ".h", node_code.BEGINNING),
    "decoder": Form(node_code.payload_decoder, ".js", node_code.BEGINNING),
    "esphome": Form(esphome.filters, ".yaml", esphome.BEGINNING),
    "zigbee2mqtt": Form(zigbee2mqtt.requests, ".jsonl", zigbee2mqtt.BEGINNING),
}
BY_ENDING = {form.ending: form for form in FORMS.values()}


def form_named(name: str) -> Form:
    """Return the form of this name, or refuse the name."""
    if name.lower() not in FORMS:
        raise InputError(f'--to cannot be "{name}". {suggestion(name, FORMS)}')
    return FORMS[name.lower()]


def check_export(path: Path) -> None:
    """Refuse, before any planning, a file that cannot take a plan."""
    form = BY_ENDING.get(path.suffix.lower())
    if form is None:
        raise InputError(f"--export {path}: give a name that ends in one of {listed(BY_ENDING)}.")
    refuse_foreign(path, form.beginning)


def export_plan(plan: Plan, path: Path) -> None:
    """Write the plan in the form that the file's ending names, and otherwise as JSON."""
    BY_ENDING.get(path.suffix.lower(), FORMS["json"]).write(plan, path)
