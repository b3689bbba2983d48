"""From a file, a folder, an archive, a pattern or a list of them to each file's bytes."""

import bz2
import gzip
import hashlib
import io
import lzma
import os
import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

from sensimnet.core.errors import InputError, listed, suggestion
from sensimnet.data import limits

_PACKED = {rb"\x1f\x8b": gzip.open, rb"BZh\d1AY": bz2.open, rb"\xfd7zXZ": lzma.open}
_HIDDEN = re.compile(r"(?:^|/)(?:\.|~\$|__MACOSX/)|-(?:wal|shm)$")
_NO_LOG = re.compile(r"\.(?:toml|md|pdf|png|jpe?g|svg|html?|py|ipynb|docx?)$", re.IGNORECASE)


def read_files(paths: Sequence[Path]) -> tuple[dict[str, bytes], str, list[str]]:
    """Return each file's unpacked bytes by name, a SHA-256 of them all, and any warning."""
    source = listed(map(str, paths), 3)
    contents: dict[str, bytes] = {}
    digests, room = [], limits.MAX_BYTES
    with _reading(source):
        files = list(dict.fromkeys(file for path in paths for file in _files_in(path)))
        _check_count(source, len(files))
        others = [str(file) for file in files if file not in paths and _NO_LOG.search(file.name)]
        files = [file for file in files if str(file) not in others]
        limits.check_bytes(source, sum(file.stat().st_size for file in files), "on disk")
    for file in files:
        with _reading(str(file)):
            stored = file.read_bytes()
            digests.append(hashlib.sha256(stored).hexdigest())
            for name, member in _members(str(file), stored, room):
                if name != str(file) and _NO_LOG.search(name):
                    others.append(name)
                else:
                    contents[name] = _unpacked(source, member, room)
                    room -= len(contents[name])
    if not contents:
        raise InputError(f"{source} holds no log. Name a file of readings, or a folder of them.")
    joint = hashlib.sha256("".join(digests).encode()).hexdigest()
    warnings = [f"Left unread, as no log: {listed(others, 4)}."] * bool(others)
    return contents, joint if len(digests) > 1 else digests[0], warnings


def is_workbook(content: bytes) -> bool:
    """Tell a workbook by its content: loggers often give a text file the ending .xls."""
    if not content.startswith(b"PK\x03\x04"):
        return content.startswith(b"\xd0\xcf\x11\xe0")
    names = zipfile.ZipFile(io.BytesIO(content)).namelist()
    return any(name.startswith("xl/") or name == "content.xml" for name in names)


def _files_in(path: Path) -> list[Path]:
    if path.is_file():
        return [path]
    if path.exists() and not path.is_dir():
        raise InputError(f"{path} is not an ordinary file. Save the table to a file first.")
    root = next(folder for folder in [path, *path.parents] if folder.exists())
    pattern = (
        "**/*" if root == path else re.sub(r"\*\*+(?!/)", "*", path.relative_to(root).as_posix())
    )
    found = list(islice(root.glob(pattern), limits.MAX_FILES + 1))
    _check_count(str(path), len(found))
    if not found and root != path:
        advice = suggestion(path.name, sorted(os.listdir(root)) if root.is_dir() else [])  # noqa: PTH208
        advice = advice if advice.startswith("Did") else "Check the folder and the name."
        raise InputError(f"There is no file {path}. {advice}")
    names = [file.relative_to(root).as_posix() for file in found if file.is_file()]
    return [root / name for name in _in_order(names)]


def _in_order(names: list[str]) -> list[str]:
    """Leave out hidden files, and put log2 before log10."""
    shown = [name for name in names if not _HIDDEN.search(name)]
    return sorted(shown, key=lambda name: re.sub(r"\d+", lambda run: run[0].zfill(20), name))


def _check_count(source: str, files: int) -> None:
    if files > limits.MAX_FILES:
        raise InputError(f"{source} is over the limit of {limits.MAX_FILES:,} files. Name fewer.")


def _members(name: str, content: bytes, room: int) -> Iterator[tuple[str, bytes]]:
    if not content.startswith(b"PK\x03\x04") or is_workbook(content):
        yield name, content
        return
    archive = zipfile.ZipFile(io.BytesIO(content))
    _check_count(name, len(archive.filelist))
    size = sum(member.file_size for member in archive.filelist)
    limits.check_bytes(name, limits.MAX_BYTES - room + size, "unpacked")
    members = _in_order([member.filename for member in archive.filelist if not member.is_dir()])
    for member in members:
        with archive.open(member) as stream:  # Never more than the size that it declares.
            content = stream.read(archive.getinfo(member).file_size)
        yield f"{name}/{member}" if len(members) > 1 else name, content


def _unpacked(source: str, content: bytes, room: int) -> bytes:
    """Measure first while keeping nothing, so that a refusal costs no memory."""
    opener = next((_PACKED[mark] for mark in _PACKED if re.match(mark, content)), lambda raw: raw)
    with opener(io.BytesIO(content)) as stream:  # type: ignore[operator]
        size = len(content) if isinstance(stream, io.BytesIO) else stream.seek(room + 1)
        limits.check_bytes(source, limits.MAX_BYTES - room + size, "unpacked")
        stream.seek(0)
        return bytes(stream.read())


@contextmanager
def _reading(source: str) -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.error, RuntimeError) as error:
        if reason := getattr(error, "strerror", None):
            raise InputError(f"Cannot read {source}: {reason}. Check the path.") from error
        raise InputError(
            f"Cannot unpack {source}: it is damaged, cut short or locked. Copy or save it again."
        ) from error
