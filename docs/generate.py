"""Write the manual's tables of keys, fields and flags, and the JSON Schemas, from the code."""

import ast
import inspect
import json
import re
import sys
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any, get_args

import typer.main
from pydantic import BaseModel
from pydantic.fields import FieldInfo

# Reading each field's docstring would slow the start of every command, so it is asked for here.
BaseModel.model_config["use_attribute_docstrings"] = True

from sensimnet.cli import app
from sensimnet.field.plan_file import PlanFile
from sensimnet.scenario.schema import Scenario
from sensimnet.study import results
from sensimnet.study.results.rows import Deployable, Reasons

ROOT = Path(__file__).resolve().parents[1]
BLOCK = re.compile(r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)
BY_NODE = re.compile(r"nodes\.|radio\.|link\.(?!noise_variance)")
RECORDS = {
    "The file": (results._Document, results.RunResults),
    "A row of `plan` and of `run`": (results.Cell, results.PlanRow),
    "What `run` adds": (results.RunRow,),
    "What `recommended` adds": (Deployable, Reasons, results.RunRecommendation),
    "A row of `learn`": (results.LearnRow,),
    "Each of `nodes`": (results.NodeRecord,),
}
PARTS = {
    "`data`": results.DataRecord,
    "`objects`": results.ObjectRecord,
    "`summary`": results.Summary,
    "`matches`": results.Match,
    "`matches`, `within_1_percent`": results.Alternative,
    "`history`": results.History,
    "`replay`": results.ReplayRecord,
    "`screened`": results.Screened,
    "`timeline`": results.Timeline,
    "`curve`": results.CurvePoint,
}


def table(heads: str, rows: list[tuple[str, ...]]) -> str:
    cells = ([" ".join(cell.split()).replace("|", r"\|") for cell in row] for row in rows)
    head, *lines = (f"|{'|'.join(line)}|\n" for line in [heads.split(), *cells])
    return head + "|---" * len(rows[0]) + "|\n" + "".join(lines)


def parts(annotation: Any) -> Iterator[Any]:
    """Yield a type and all the types within it."""
    yield annotation
    for part in get_args(annotation):
        yield from parts(part)


def models(field: FieldInfo) -> list[type[BaseModel]]:
    classes = dict.fromkeys(filter(inspect.isclass, parts(field.annotation)))
    return [each for each in classes if issubclass(each, BaseModel)]


def key_rows(model: type[BaseModel], within: str, prefix: str = "") -> Iterator[tuple[str, ...]]:
    for name, field in model.model_fields.items():
        key = prefix + name
        kinds = [str(part) for part in parts(field.annotation)]
        each = all(any(tag in kind for kind in kinds) for tag in ("<list>", "dict[str"))
        mark = "" if not each else " ‡" if BY_NODE.match(f"{within}.{key}") else " †"
        plain = isinstance(field.default, bool | int | float | str)
        default = f"`{json.dumps(field.default)}`" if plain else "required" * field.is_required()
        yield f"`{key}`{mark}", default, field.description or ""
        for inner in models(field) if within != "budget" else ():
            yield from key_rows(inner, within, f"{key}.")


def keys() -> str:
    sections = []
    for name, field in Scenario.model_fields.items():
        sections.append(f"### `{name}`\n\n{' '.join(str(field.description).split())}\n")
        for model in models(field)[:1]:  # A plan that names its rule has the same keys.
            sections.append(table("key default meaning", [*key_rows(model, name)]))
    return "\n".join(sections)


def meanings(record: type[BaseModel]) -> dict[str, str]:
    """Return the docstring under each field that a class declares itself."""
    [body] = (node.body for node in ast.parse(inspect.getsource(record)).body)
    return {
        field.target.id: ast.literal_eval(after.value)
        for field, after in pairwise(body)
        if isinstance(field, ast.AnnAssign) and isinstance(after, ast.Expr)
    }


def fields() -> str:
    sections = []
    for heading, records in RECORDS.items():
        by_meaning: dict[str, list[str]] = {}
        for name, meaning in {n: m for each in records for n, m in meanings(each).items()}.items():
            by_meaning.setdefault(meaning, []).append(f"`{name}`")
        rows = [(", ".join(names), meaning) for meaning, names in by_meaning.items()]
        sections.append(f"### {heading}\n\n{table('field meaning', rows)}")
    rows = []
    for where, record in PARTS.items():
        own = [name for name in record.model_fields if name not in results.RunRow.model_fields]
        names = own if record is results.Summary else record.model_fields
        listed = ", ".join(f"`{name}`" for name in names)
        listed += ", and a row's main figures" * (record is results.Summary)
        rows.append((where, listed, inspect.getdoc(record) or ""))
    return "\n".join([*sections, f"### Smaller records\n\n{table('in fields meaning', rows)}"])


def commands() -> str:
    rows, takers = [], {}
    for name, command in typer.main.get_command(app).commands.items():
        arguments = []
        for part in command.params:
            if not part.opts[0].startswith("--"):
                arguments.append(part.metavar or part.name.upper())
            elif not part.hidden:
                flag = f"`{part.opts[0]} {part.metavar}`" if part.metavar else f"`{part.opts[0]}`"
                takers.setdefault((flag, part.help or ""), []).append(name)
        rows.append((f"`{' '.join(['sensimnet', name, *arguments])}`", command.help))
    flags = [(flag, ", ".join(names), meaning) for (flag, meaning), names in takers.items()]
    return table("command does", rows) + "\n" + table("flag for meaning", flags)


def generated() -> dict[Path, str]:
    """Return the text that each file should have."""
    writers = {"keys": keys, "fields": fields, "commands": commands}
    texts = {}
    for page in (ROOT / "docs").rglob("*.md"):
        text = page.read_text(encoding="utf-8")
        texts[page] = BLOCK.sub(lambda found: found[1] + writers[found[2]]() + found[3], text)
    for name, model in {"scenario": Scenario, "plan": PlanFile}.items():
        schema = json.dumps(model.model_json_schema(), indent=1) + "\n"
        texts[ROOT / "scenarios" / f"{name}.schema.json"] = schema
    return texts


if __name__ == "__main__":
    stale = {path: text for path, text in generated().items() if path.read_text("utf-8") != text}
    if "--check" in sys.argv and stale:
        sys.exit(f"Out of date: {', '.join(path.name for path in stale)}. Run `make docs`.")
    for path, text in stale.items():
        path.write_text(text, encoding="utf-8")
