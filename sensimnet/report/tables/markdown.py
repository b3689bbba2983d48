"""A table as GitHub's Markdown."""

import html
import re
from collections.abc import Iterable

from sensimnet.core.text import printable
from sensimnet.report.blocks import Table

# Marks that act anywhere, those that start a link, and those that act at the start of a line.
_ACTIVE = re.compile(r"[\\`*_\[\]|$~#@]|:(?=//)|(?<=www)\.|^[-+=]|(?<=\d)[.)](?= )")


def as_markdown(table: Table) -> str:
    """Return the table, with its groups' headings as a first column and its notes below."""
    headed = any(group.heading for group in table.groups)
    lines = [
        _line(["Case"] * headed + [escaped(column.heading) for column in table.columns]),
        _line([":--"] * headed + ["--:" if column.numeric else ":--" for column in table.columns]),
    ]
    for group in table.groups:
        for row in group.rows:
            cells = [escaped(cell) for cell in row.cells]
            cells += [""] * (len(table.columns) - len(cells))
            if row.leads:
                cells[0] = f"**{cells[0].strip()}**"
            lines.append(_line([escaped(group.heading)] * headed + cells))
    notes = [f"Bold: {table.lead_note}."] * table.has_leaders + list(table.notes)
    return "\n\n".join(["\n".join(lines), *map(escaped, notes)]) + "\n"


def escaped(text: str) -> str:
    r"""Return text that Markdown shows as typed.

    >>> print(escaped("<b> 50%_a | $x$"))
    &lt;b&gt; 50%\_a \| \$x\$
    """
    return html.escape(_ACTIVE.sub(r"\\\g<0>", printable(text)), quote=False)


def _line(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"
