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
_UNGROUPED = re.compile(
    r"(?=[.,]?\d)(?P<whole>\d*)(?:(?P<mark>[.,])(?P<fraction>\d*))?"
    r"(?:(?:[eE]|[dD](?=[+-]))(?P<exponent>[+-]?\d{1,4}))?",
    re.ASCII,
)
_GROUPED = re.compile(
    r"(?P<whole>[1-9]\d{0,2}(?:,\d\d)*(?P<group>[.,' ])\d{3}(?:(?P=group)\d{3})*)"
    r"(?:(?!(?P=group))(?P<mark>[.,])(?P<fraction>\d*))?",
    re.ASCII,
)
_AMBIGUOUS = re.compile(r"\D{0,2}[1-9]\d{0,2}[.,]\d{3}[-)'\"\s]*")
_SIMPLE = {mark: re.compile(rf"-?\d+(?:[{mark}]\d+)?", re.ASCII) for mark in ".,"}
_INFINITE = re.compile(r"inf|infinity|∞|1\.#inf0*", re.IGNORECASE)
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
    if _SIMPLE[decimal].fullmatch(cell):
        return float(cell.replace(",", "."))
    sign, digits = _sign_and_digits(cell)
    if _INFINITE.fullmatch(digits):
        return sign * float("inf")
    if is_ambiguous(digits) and decimal not in digits and (parts := _GROUPED.fullmatch(digits)):
        return sign * float(re.sub(r"\D", "", digits))
    if parts := _UNGROUPED.fullmatch(digits):
        return sign * float(f"{parts['whole']}.{parts['fraction'] or 0}e{parts['exponent'] or 0}")
    if parts := _GROUPED.fullmatch(digits):
        return sign * float(re.sub(r"\D", "", parts["whole"]) + f".{parts['fraction'] or 0}")
    return None


def is_ambiguous(cell: str) -> bool:
    """Tell whether the one mark in a number could be a decimal mark or a thousands mark."""
    return bool(_AMBIGUOUS.fullmatch(cell))


def decimal_shown(cell: str) -> str | None:
    """Return the decimal mark that a number proves its writer to use, if it proves one.

    >>> [decimal_shown(cell) for cell in ("0,125", "1,125", "1,125,000", "12")]
    [',', None, '.', None]
    """
    digits = _sign_and_digits(cell)[1]
    if is_ambiguous(digits):
        return None
    if parts := _UNGROUPED.fullmatch(digits):
        return parts["mark"]
    if parts := _GROUPED.fullmatch(digits):
        return parts["mark"] or {".": ",", ",": "."}.get(parts["group"])
    return None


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


def _sign_and_digits(cell: str) -> tuple[int, str]:
    parts = _SIGNED.fullmatch(cell.translate(_PLAIN_CHARACTERS).strip().strip("'=\""))
    if parts is None:
        return 1, ""
    negative = parts["bracketed"] or parts["trailing"]
    return (-1, negative) if negative else (-1 if parts["sign"] == "-" else 1, parts["rest"])
