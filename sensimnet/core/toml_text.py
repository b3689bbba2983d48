"""Writing TOML in which a user's text can only ever be text."""

from collections.abc import Mapping
from typing import Any

from sensimnet.core.text import printable


def toml_text(tables: Mapping[str, Any]) -> str:
    """Write tables as a file has them, with TOML's escape for a letter that cannot be shown."""
    import tomlkit

    # TOML 1.0 has no \e, and a line separator within a name must not act on a terminal.
    text = tomlkit.dumps(tables).replace("\\\\", "\0").replace("\\e", "\x1b")
    spelt = (c if c in "\n\0" or printable(c) == c else f"\\u{ord(c):04x}" for c in text)
    return "".join(spelt).replace("\0", "\\\\")
