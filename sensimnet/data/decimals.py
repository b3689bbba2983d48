"""Each column's decimal mark, judged from a sample of the rows."""

import re
from collections import Counter
from itertools import islice

from sensimnet.data.cells import Cells, Kind, Notation, kind_of
from sensimnet.data.layout import Ambiguity
from sensimnet.data.numbers import is_ambiguous, number_readings, read_number

_PROOFS = 40  # So many numbers that show their mark settle a column.
_SET_DECIMAL = 'Set data.decimal to "." or ",".'


def with_decimals(
    table: Cells, notations: list[Notation], rows: list[list[str]], given: str | None
) -> list[Notation]:
    """Give each column its decimal mark: the one that it shows, or else the one the file shows."""
    source, delimiter = table.source, table.delimiter or ","
    mixed = [row for start in range(10) for row in rows[start::10]]  # From all over the file.
    bare = (
        [one.bare(row[at]) for row in mixed if at < len(row)] * (one.kind is not Kind.STAMP)
        for at, one in enumerate(notations)
    )
    columns = [[cell for cell in cells if kind_of(cell) is Kind.NUMBER] for cells in bare]
    shown = [Counter(islice(filter(None, map(_mark_shown, cells)), _PROOFS)) for cells in columns]
    overall = sum(shown, Counter())
    if given:
        if overall and given not in overall:
            example = next(cell for cells in columns for cell in cells if _mark_shown(cell))
            raise Ambiguity(
                f'{source} has numbers such as {example}, but data.decimal is "{given}".',
                "Correct the key, or leave it out.",
            )
        return [notation._replace(decimal=given) for notation in notations]
    warnings: dict[str, Ambiguity] = {}
    decided = []
    for notation, cells, marks in zip(notations, columns, shown, strict=True):
        unclear = next(filter(is_ambiguous, cells), None)
        votes = marks or overall  # All but a few slips of the hand must agree.
        mark = next((one for one, count in votes.items() if count >= 0.9 * votes.total()), None)
        # If every cell has the file's thousands mark once, it may have three decimals instead.
        is_open = not mark or all(mark not in one and is_ambiguous(one) for one in cells)
        if unclear and not marks and is_open:
            mark, warning = _customary(source, unclear, cells, delimiter, mark)
            warnings |= {mark: warning} if warning and mark not in warnings else {}
        elif unclear and mark is None:
            raise Ambiguity(f"{_either(source, unclear)} Both marks occur.", _SET_DECIMAL)
        decided.append(notation._replace(decimal=mark or ("," if delimiter == ";" else ".")))
    table.warnings += warnings.values()
    return decided


def _mark_shown(cell: str) -> str | None:
    marks = "".join(number_readings(cell))
    return marks if len(marks) == 1 else None


def _customary(
    source: str, example: str, cells: list[str], delimiter: str, file_mark: str | None
) -> tuple[str, Ambiguity | None]:
    """Settle a column in which no number shows its mark, or refuse where custom does not."""
    written = "." if "." in example else ","
    if any(re.fullmatch(r"-?\d{4,}", cell) for cell in cells):  # Thousands go unmarked here.
        return written, None
    beside_hundreds = any(re.fullmatch(r"-?\d{3}", cell) for cell in cells)
    if file_mark:
        mark = file_mark
    elif written == "." and delimiter != ";" and (delimiter == "," or not beside_hundreds):
        return ".", None
    elif delimiter == ";" and not beside_hundreds:
        mark = written
    elif delimiter == "," and beside_hundreds:
        mark = "."
    else:
        raise Ambiguity(_either(source, example), _SET_DECIMAL)
    cause = f"{_either(source, example)} It was read as {read_number(example, mark):g}."
    return mark, Ambiguity(cause, _SET_DECIMAL)


def _either(source: str, cell: str) -> str:
    readings = sorted(number_readings(cell).values(), key=abs)
    return f'In {source}, "{cell}" could mean {readings[0]:g} or {readings[1]:g}.'
