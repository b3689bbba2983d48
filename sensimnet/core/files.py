"""Writing a file whole or not at all, and refusing one that is not this version's."""

import codecs
import contextlib
import errno
import os
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from sensimnet.core.errors import InputError


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Give a file that becomes `path` once it is whole, so that a crash never leaves a part."""
    partial = path.parent / f".{path.name[:80]}.{os.urandom(4).hex()}.partial"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        cure = "Free some space and run the same command again" if full else "Choose another place"
        raise InputError(f"Cannot write {path}: {error.strerror}. {cure}.") from error
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()


def write_atomically(path: Path, content: str | bytes) -> None:
    """Write `path` whole."""
    with replacing(path) as file:
        file.write(content.encode() if isinstance(content, str) else content)


def refuse_foreign(path: Path, beginning: str) -> None:
    """Refuse to replace a file, unless it begins as the ones that sensimnet writes there do."""
    if not os.path.lexists(path):
        return
    ours = False
    with contextlib.suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                ours = file.read(4096).removeprefix(codecs.BOM_UTF8).startswith(beginning.encode())
    if not ours:
        raise InputError(
            f"{path} exists, and sensimnet did not write it. Move it away, or choose another name."
        )


def refuse_newer(source: object, found: object, newest: int) -> None:
    """Refuse a file whose format, as `found` in it, is a later version's."""
    if isinstance(found, int) and found > newest:
        raise InputError(
            f"{source} has format {found}, and this version reads up to format {newest}. "
            "Upgrade sensimnet."
        )
