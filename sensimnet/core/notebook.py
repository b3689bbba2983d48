"""A plan as a notebook shows it."""

from collections.abc import Mapping, Sequence
from html import escape

from sensimnet.core.text import printable

_MOST_ROWS = 60


def plan_html(caption: str, columns: Mapping[str, Sequence[object]]) -> str:
    """Return a table with these columns, cut short if it is long."""
    rows = list(zip(*columns.values(), strict=True))
    lines = [_row("th", list(columns)), *(_row("td", row) for row in rows[:_MOST_ROWS])]
    if len(rows) > _MOST_ROWS:
        lines.append(_row("td", [f"{len(rows) - _MOST_ROWS:,} more"]))
    return f"<div><p>{escape(printable(caption))}</p><table>{''.join(lines)}</table></div>"


def _row(tag: str, cells: Sequence[object]) -> str:
    texts = [f"{cell:.4g}" if isinstance(cell, float) else cell for cell in cells]
    shown = (escape(printable("" if text is None else str(text))) for text in texts)
    return f"<tr>{''.join(f'<{tag}>{text}</{tag}>' for text in shown)}</tr>"
