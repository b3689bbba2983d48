"""A table as LaTeX, to `\\input` into a paper. It needs no package, and uses booktabs if loaded."""

import textwrap
import unicodedata

from sensimnet.core.text import printable
from sensimnet.report.blocks import Row, Table

_RULES = "".join(rf"\providecommand{{\{name}rule}}{{\hline}}" for name in ("top", "mid", "bottom"))
_NOTE_WIDTH = 76  # Characters, since a cell does not wrap by itself.

_COMMANDS = {
    **{mark: f"\\{mark}" for mark in "#$%&_{}"},
    **{mark: f"{{{mark}}}" for mark in "[]*"},  # After `\\`, these would be its options.
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "'": r"\textquotesingle{}",
    "`": r"\textasciigrave{}",
    "±": r"$\pm$",
    "†": r"\dag{}",
    "–": "--",
    "“": "``",
    "”": "''",
    "Δ": r"$\Delta$",
    "Ω": r"$\Omega$",
    "μ": r"$\mu$",
}
# What pdfLaTeX sets from UTF-8 with its default fonts: these, and letters with these accents.
_KNOWN = "ßøØæÆœŒłŁ°µ²³×·—‘’…€£§"
_ACCENTS = "\u0300\u0301\u0302\u0303\u0306\u0307\u0308\u030a\u030b\u030c\u0327"


def as_latex(table: Table) -> str:
    """Return a `tabular`, with the notes as its last lines."""
    count = len(table.columns)
    alignment = "".join("r" if column.numeric else "l" for column in table.columns)
    lines = [
        r"\begingroup" + _RULES,
        rf"\begin{{tabular}}{{{alignment}}}",
        r"\toprule",
        " & ".join(escaped(column.name) for column in table.columns) + r" \\",
        " & ".join(escaped(f"({one.unit})" * bool(one.unit)) for one in table.columns) + r" \\",
    ]
    for group in table.groups:
        lines.append(r"\midrule")
        lines += _across(count, group.heading, r"\itshape")
        lines += [_line(row, count) for row in group.rows]
    lines.append(r"\bottomrule")
    for note in [f"Bold: {table.lead_note}."] * table.has_leaders + list(table.notes):
        lines += _across(count, note, r"\footnotesize")
    return "\n".join([*lines, r"\end{tabular}", r"\endgroup"]) + "\n"


def escaped(text: str) -> str:
    r"""Return text that LaTeX sets as typed. pdfLaTeX gives the code of a letter that it lacks.

    >>> print(escaped(r"50%_a $\frac{$"))
    50\%\_a \$\textbackslash{}frac\{\$
    """
    text = printable(text)
    letters = (
        "-{}" if letter == following == "-" else _letter(letter)
        for letter, following in zip(text, f"{text} "[1:], strict=True)
    )
    return "".join(letters)


def _letter(letter: str) -> str:
    if letter in _COMMANDS:
        return _COMMANDS[letter]
    accented = letter < "\u0180" and unicodedata.normalize("NFD", letter).rstrip(_ACCENTS).isascii()
    if accented or letter in _KNOWN:
        return letter
    return rf"{{\ifdefined\Umathcode {letter}\else[U+{ord(letter):04X}]\fi}}"


def _line(row: Row, count: int) -> str:
    cells = [escaped(cell) for cell in row.cells]
    if row.leads:
        cells[0] = rf"\textbf{{{cells[0]}}}"
    return " & ".join(cells + [""] * (count - len(cells))) + r" \\"


def _across(count: int, text: str, font: str) -> list[str]:
    return [
        rf"\multicolumn{{{count}}}{{l}}{{{font} {escaped(line)}}} \\"
        for line in textwrap.wrap(printable(text), _NOTE_WIDTH)
    ]
