"""The files of the output folder. The heavy imports wait until one is drawn."""

import json
from typing import TYPE_CHECKING

from sensimnet.core.errors import InputError
from sensimnet.report.blocks import Chart
from sensimnet.report.comparison import Comparison
from sensimnet.report.style import FileFormat, figure_bytes, figure_style
from sensimnet.report.tables.latex import as_latex
from sensimnet.report.tables.markdown import as_markdown
from sensimnet.report.tables.spreadsheet import as_csv
from sensimnet.report.topics import TOPICS, Sections, overview, sections
from sensimnet.study.results import StoredResults

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MAIN_CHARTS = ("sweep", "frontier", "learning-energy")


def _formats(chart: str) -> tuple[FileFormat, ...]:
    return ("svg", "png", "pdf") if chart in _MAIN_CHARTS else ("svg", "png")


FILE_NAMES = frozenset(
    {"results.csv", "plan.json", "report.html", "table.md", "table.tex"}
    | {f"{name}.{ending}" for topic in TOPICS for name in topic.charts for ending in _formats(name)}
)


def draw_files(results: StoredResults) -> dict[str, bytes]:
    """Return the page, the tables and the figures, by file name."""
    from sensimnet.report.page import report_page

    study = Comparison(results)
    content = sections(study)
    figures: dict[str, bytes] = {}
    for name, chart in charts(content).items():
        with figure_style():
            figure = chart.draw()
        figures |= {f"{name}.{ending}": figure_bytes(figure, ending) for ending in _formats(name)}
    tables = overview.tables(study)
    recommended = getattr(results, "recommended", None)
    plan = {"plan.json": recommended.plan} if recommended and recommended.plan else {}
    return {
        **{name: json.dumps(stored, indent=1).encode() + b"\n" for name, stored in plan.items()},
        "report.html": report_page(study, content, figures).encode(),
        "results.csv": as_csv(results),
        "table.md": "\n".join(map(as_markdown, tables)).encode(),
        "table.tex": "\n".join(map(as_latex, tables)).encode(),
        **figures,
    }


def charts(content: Sections) -> dict[str, Chart]:
    """Return the charts of some sections, by name."""
    return {one.name: one for blocks in content.values() for one in blocks if type(one) is Chart}


def main_figure(results: StoredResults) -> "Figure":
    """Return the sweep if there is one; else error against energy, for policies or learners."""
    found = charts(sections(Comparison(results)))
    name = next((name for name in _MAIN_CHARTS if name in found), None)
    if name is None:
        raise InputError("No case is feasible, so there is nothing to plot. See each row's reason.")
    with figure_style():
        return found[name].draw()


def html_table(results: StoredResults) -> str:
    """Return the answer and the table as a piece of HTML, for a notebook."""
    from sensimnet.report.page import notebook_piece

    return notebook_piece(Comparison(results))
