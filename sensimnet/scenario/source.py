"""Finding a scenario file, and reading it as people type and save it."""

import os
import re
import tomllib
from pathlib import Path
from typing import Any

from sensimnet.core.aliases import Fields
from sensimnet.core.errors import InputError, suggestion
from sensimnet.core.text import as_utf8
from sensimnet.scenario.values import (
    MAX_FILE_BYTES,
    MAX_NESTING,
    check_limit,
)

# A wheel holds the shipped scenarios inside the package; a checkout has them at the top.
_PACKAGED = Path(__file__).with_name("examples")
SHIPPED_FOLDER = _PACKAGED if _PACKAGED.is_dir() else Path(__file__).parents[2] / "scenarios"

_PATH_VALUE = re.compile(r'(\b(?:file|positions|links)\s*=\s*")((?:[^"\\\n]|\\.)*)"')
_BACKSLASH = re.compile(r'\\(\\|"|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8})|\\')


def shipped() -> dict[str, Path]:
    """Return the shipped scenarios by name."""
    return {path.stem: path for path in shipped_files("*.toml").values()}


def shipped_files(pattern: str) -> dict[str, Path]:
    """Return the shipped scripts (`*.py`) or the JSON Schema (`*.json`) by file name."""
    return {path.name: path for path in sorted(SHIPPED_FOLDER.glob(pattern))}


def locate(scenario: str | os.PathLike[str]) -> Path:
    """Return the file that a path or a shipped name stands for."""
    path = Path(scenario)
    names = shipped()
    if os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises on a name that is too long.)
        return path
    if found := names.get(str(scenario).lower()):
        return found
    if os.path.isdir(path):  # noqa: PTH112
        raise InputError(f"{path} is a folder. Name a scenario file in it.")
    nearby = [other.name for other in Path().glob("*.toml")]
    raise InputError(
        f'There is no scenario file "{scenario}", and no shipped scenario of that name. '
        + suggestion(str(scenario), [*nearby, *names])
    )


def read_toml(path: Path) -> Fields:
    """Read a scenario file's tables, unchecked."""
    try:
        check_limit(
            path.stat().st_size, MAX_FILE_BYTES, "bytes", "Keep rows in a file of their own."
        )
        raw = path.read_bytes()
    except OSError as error:
        raise InputError(f"it cannot be read: {error.strerror}.") from error
    text = as_utf8(raw)[0].decode()
    if "\0" in text:
        raise InputError("this is not a text file. Give a scenario saved as UTF-8.")
    try:
        return parse_toml(_PATH_VALUE.sub(_forward_slashes, text))
    except tomllib.TOMLDecodeError as error:
        hint = "Text goes in straight quotes, lists in [brackets], and decimals take a point."
        if "\N{NO-BREAK SPACE}" in text:
            hint = "The file has no-break spaces, as pasted text does. Type plain ones instead."
        if path.suffix.lower() != ".toml":
            hint = f"If it is a data file, `sensimnet init {path.name}` writes a scenario for it."
        raise InputError(f"this is not valid TOML: {error}. {hint}") from error


def parse_toml(text: str) -> Fields:
    """Parse TOML, within the limit on nesting."""
    try:
        tables = tomllib.loads(text)
    except RecursionError:
        tables = None
    except tomllib.TOMLDecodeError:
        raise
    except ValueError as error:
        raise InputError("a number has thousands of digits. Shorten it.") from error
    level: list[Any] = [tables]
    for _ in range(MAX_NESTING):
        parents = [part.values() if isinstance(part, dict) else part for part in level]
        level = [part for parts in parents for part in parts or () if isinstance(part, dict | list)]
    if tables is None or level:
        raise InputError(f"tables and lists are nested past the limit of {MAX_NESTING} deep.")
    return tables


def _forward_slashes(match: re.Match[str]) -> str:
    r"""Mend a Windows path, in which TOML would read `data\new.csv` as holding a line break."""
    path = _BACKSLASH.sub(lambda slash: slash[0] if slash[1] else "/", match[2])
    return f'{match[1]}{path}"'
