"""From bytes to lines of text."""

import io
import re
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from sensimnet.core.errors import InputError
from sensimnet.data.cells import spread_places
from sensimnet.data.formats.fields import is_comment
from sensimnet.data.layout import Ambiguity

_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]
_HEAD_LINES = 2_000  # A header is looked for this far down.
_CONTROL = re.compile(b"[\x01-\x08\x0e-\x19]")


@dataclass(eq=False)
class Text:
    """Lines in UTF-8, each of which ends in a newline."""

    source: str  # how messages name it
    data: bytes
    found: str  # the encoding or the sheet, in words
    delimiter: str | None = None  # where it is known, as for a sheet
    ends_mid_line: bool = False

    def head(self) -> list[str]:
        """Return the first lines."""
        return [line[:-1].decode() for line in islice(io.BytesIO(self.data), _HEAD_LINES)]

    @cached_property
    def sample(self) -> list[str]:
        """Lines from all over, less comments: a log's first rows are often unlike the rest."""
        data, count = self.data, 500
        lines = data.split(b"\n") if len(data) < 50_000 else []
        if not 0 < len(lines) <= count:
            affordable = data.count(b"\n", 0, 2**20) // min(len(data) // 50_000 + 1, 20)
            count = max(min(count, affordable), 30)
            starts = {data.rfind(b"\n", 0, at) + 1 for at in spread_places(len(data), count)}
            lines = [data[start : data.index(b"\n", start)] for start in sorted(starts)]
        texts = [line[:200_000].decode(errors="ignore") for line in lines if line.strip()]
        return [line for line in texts if not is_comment(line)] or texts


def decode(source: str, content: bytes, given: str | None) -> Text:
    """Decode a file, and take out file marks and the zeros that a power cut leaves."""
    from charset_normalizer import from_bytes

    # The threshold is out of reach, since a table's punctuation counts as mess.
    whole = content[: len(content) & -2] if 0 in content[:4] else content  # UTF-16, cut short.
    sample = whole[: 2**16] if whole.isascii() else whole
    matches = () if given else from_bytes(sample, cp_isolation=_ENCODINGS, threshold=100)
    fits = [fit.encoding for fit in matches if "\n" in str(fit) or "\r" in str(fit)]
    encoding = given or (fits or ["utf_8"])[0]
    if fits[:1] == ["cp1252"] and ("utf_8" in fits or re.search(b"[\xc2\xc3][\xa0-\xbf]", content)):
        encoding = "utf_8"  # with a damaged byte, perhaps
    try:
        is_plain = encoding == "utf_8" and encoding in fits and whole is content
        data = content if is_plain else content.decode(encoding, "replace").encode(errors="replace")
    except (LookupError, ValueError) as error:
        raise Ambiguity(
            f'{source} cannot be read as "{encoding}".',
            'Set data.encoding to a name such as "utf-8", "utf-16" or "cp1252", or leave it out.',
        ) from error
    if len(_CONTROL.findall(start := data[:4096])) > 2 + len(start) / 50:
        raise InputError(f"{source} is neither text nor a workbook. Export the table as CSV.")
    for old, new in (("\r\n", "\n"), ("\r", "\n"), ("\ufeff", ""), ("\x1a", "")):
        data = data.replace(old.encode(), new.encode()) if old.encode()[0] in data else data
    if 0 in data:  # Zeros within a line stand for lost characters, and so spoil the cell.
        data = re.sub(b"\0+", "\ufffd".encode(), re.sub(b"(?m)^\0+", b"", data))
    data = re.sub(rb"\x1b\[[\d;]*m", b"", data) if 27 in data else data  # A terminal's colours.
    is_guess = encoding == "cp1252" and not given
    found = "Windows-1252 (a guess)" if is_guess else encoding.upper().replace("_", "-")
    is_cut = not data.endswith(b"\n")
    return Text(source, data + b"\n" * is_cut, found, ends_mid_line=is_cut)
