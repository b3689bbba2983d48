"""Numbers as people and loggers spell them, their units, and the words for none."""

import re
from functools import lru_cache

# In lower case. Any other word in a column of numbers also drops its row, but with a warning.
_MISSING_WORDS = re.compile(
    r"-{0,4}|[–—?.]|\*{1,3}|--[.,]-|n/?a|n\.a\.|-?nan|nat|<na>|null|none|nil|\\n|nd|missing|unknown"
    r"|unavailable|undefined|invalid|no data|offline|err|error|ovf"
    r"|#(?:n/?a|name\?|(?:div/0|value|ref|num|null)!)"
)
_PLAIN_CHARACTERS = str.maketrans(
    "０１２３４５６７８９．，＋－−–\u00a0\u202f\u2009’", "0123456789.,+---   '"
)
_SIGNED = re.compile(r"\((?P<bracketed>.+)\)|(?P<trailing>.+)-|(?P<sign>[+-]?) {0,9}(?P<rest>.+)")
_WRITTEN = {  # By decimal mark: in groups of thousands, or plain and perhaps with an exponent.
    mark: re.compile(
        rf"[1-9]\d{{0,2}}{lakhs}([{other}' ])\d{{3}}(?:\1\d{{3}})*(?:[{mark}]\d*)?"
        rf"|(?:\d+[{mark}]?\d*+|[{mark}]\d+)(?:(?:e|d(?=[+-]))[+-]?\d{{1,4}})?|inf(?:inity)?",
        re.ASCII,
    )
    for mark, other, lakhs in ((".", ",", r"(?:,\d\d)*"), (",", ".", ""))
}
_LABELLED = re.compile(
    r"(?P<label>[^\W\d][\w ()%°/.]{0,30}[:=]\s*)?"
    r"(?P<number>[-+−]?\d(?:[\d.,]*\d)?)"
    r"(?P<unit>\s?(?:[%°*]|[^\W\d_])(?:[%°/]|[^\W\d_]){0,7}(?:(?<=m)[23])?)?"
)

UNIT = (
    r"[°º%]\w{0,4}|[\w°]{1,6}/[\w^*/]{1,6}|deg\w*"
    r"|[mkµuhnc]?(?:[vawsmglcfkjn]|pa|bar|wh|hz|ohms?)[²³23]?"
    r"|pp[mbt]|lu?x|dbm?|rpm|psi|inhg|mmhg|mph|kts?|ft|mi|in|sec|volts?|percent|celsius|kelvin"
)
_PREFIXES = dict(zip("nµμumchkMG", [-9, -6, -6, -6, -3, -2, 2, 3, 6, 9], strict=True))
_PREFIXED = re.compile(r"([nµμumchkMG]?)((?:Wh?|VA?|Ah?|var|Pa|bar|Hz|lx|[gmlLJsSΩN])(?:/.+)?)")


def is_missing(cell: str) -> bool:
    """Tell whether a cell is empty or says that it has no value."""
    return bool(_MISSING_WORDS.fullmatch(cell.strip().casefold()))


def read_number(cell: str, decimal: str = ".") -> float | None:
    """Return the number in a cell, or None. `decimal` settles only a form such as 1.016.

    >>> [read_number(cell, ",") for cell in ("1.016", "1.011,1", "2.5", "(3)", "2017_01")]
    [1016.0, 1011.1, 2.5, -3.0, None]
    """
    if re.fullmatch(rf"-?[0-9]+(?:[{decimal}][0-9]+)?", cell):
        return float(cell.replace(",", "."))
    readings = number_readings(cell)
    return readings.get(decimal, next(iter(readings.values()), None))


def number_readings(cell: str) -> dict[str, float]:
    """Return what a cell means under each decimal mark that its writer may have used.

    >>> [number_readings(cell) for cell in ("0,125", "1,125", "1,125,000", "x")]
    [{',': 0.125}, {'.': 1125.0, ',': 1.125}, {'.': 1125000.0}, {}]
    """
    parts = _SIGNED.fullmatch(cell.translate(_PLAIN_CHARACTERS).strip().strip("'=\"").lower())
    if parts is None:
        return {}
    digits = re.sub(r"∞|1\.#inf0*", "inf", parts[parts.lastindex or 0])
    sign = "-" if parts["sign"] is None else parts["sign"]
    return {
        mark: float(sign + digits.translate(str.maketrans(f"{mark}d", ".e", found[1] or "")))
        for mark, pattern in _WRITTEN.items()
        if (found := pattern.fullmatch(digits))
    }


def is_ambiguous(cell: str) -> bool:
    """Tell whether the one mark in a number could be a decimal mark or a thousands mark."""
    return len(set(number_readings(cell).values())) > 1


def label_and_unit(cell: str) -> tuple[str, str] | None:
    """Return what stands before and after a number that is not alone in its cell.

    >>> label_and_unit("21.5 °C"), label_and_unit("rh=40"), label_and_unit("node7")
    (('', '°C'), ('rh=', ''), None)
    """
    parts = _LABELLED.fullmatch(cell)
    if parts and (parts["label"] or parts["unit"]) and read_number(parts["number"]) is not None:
        return (parts["label"] or "").strip(), (parts["unit"] or "").strip()
    return None


@lru_cache(maxsize=1024)
def unit_factor(unit: str, into: str) -> float | None:
    """Return how many of `into` make one `unit`, if they differ by no more than a prefix.

    >>> unit_factor("kW", "W"), unit_factor("mm", "m"), unit_factor("°F", "°C")
    (1000.0, 0.001, None)
    """
    one, other = _PREFIXED.fullmatch(unit), _PREFIXED.fullmatch(into)
    if one and other and one[2] == other[2]:
        return 10.0 ** (_PREFIXES.get(one[1], 0) - _PREFIXES.get(other[1], 0))
    return 1.0 if unit == into else None
