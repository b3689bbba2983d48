"""Column names: what they suggest, and finding the one that a user means."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

_TIME_WORDS = re.compile(
    "time|timestamp|stamp|date|datetime|epoch|unix|unixtime|utc|millis|micros|elapsed|uptime|ts"
    "|created|changed|updated|zeit|uhrzeit|zeitstempel|datum|fecha|hora|heure|temps|tijd"
)
_NODE_WORDS = re.compile(
    "(?:sensor|node|mote|device)(?:id)?|entity|channel|variable|parameter|metric|tag|field"
    "|station|topic|name|id|probe|addr|address|mac|dev|eui|deveui|src|sender|measurement|quantity"
)
# Where a LoRaWAN server puts the readings of an uplink, and what a receiver adds to a frame.
_PAYLOAD = re.compile(r"(?:^|[ .])(?:decoded_payload|payload_fields|decoded\.payload|object)\.")
_RECEPTION = re.compile(r"(?:^|[ .])(?:rssi|snr|lqi|linkquality|noise|freq\d?)$", re.IGNORECASE)


def folded(name: str) -> str:
    """Return a name without what people do not type alike: case, spacing and Unicode forms."""
    return " ".join(unicodedata.normalize("NFKC", name.replace("º", "°")).casefold().split())


def words_of(name: str) -> list[str]:
    """Return the words of a name, in lower case.

    >>> words_of("elapsedTime_ms (UTC)")
    ['elapsed', 'time', 'ms', 'utc']
    """
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def is_time_name(name: str) -> bool:
    """Tell whether a name has a word for a date or a time in it."""
    return any(map(_TIME_WORDS.fullmatch, words_of(name)))


def is_list_entry(name: str) -> bool:
    """Tell whether a nested name is from a list, such as the gateways that heard a frame."""
    return bool(re.search(r"\.\d+\.", name))


def node_words(name: str) -> float:
    """Return the share of a name's words that stand for a sensor or a node.

    >>> [node_words(name) for name in ("ids.device_id", "device status", "sensor 2", "wind")]
    [1.0, 0.5, 0.5, 0.0]
    """
    words = set(words_of(name.rstrip(".").rpartition(".")[2])) - {"no", "number"}
    return sum(map(bool, map(_NODE_WORDS.fullmatch, words))) / max(
        len(words) + name[-1].isdigit(), 1
    )


def about_link(names: Sequence[str]) -> set[str]:
    """Return the fields of a received message that describe its radio link, and are no readings.

    >>> about_link(["t", "rssi"]), about_link(["t", "noise"]), about_link(["object.t", "fCnt"])
    ({'rssi'}, set(), {'fCnt'})
    """
    if any(map(_PAYLOAD.search, names)):
        return {name for name in names if not _PAYLOAD.search(name)}
    is_radio = re.search("rssi|linkquality", " ".join(names), re.IGNORECASE)
    return set(filter(_RECEPTION.search, names if is_radio else ()))


def matches(name: str, names: Sequence[str]) -> list[int]:
    """Return the indices of the columns that `name` may mean, by the strictest rule that finds any.

    >>> [matches(name, ["MM", "mm", "RH (S/N 7)", "air.t"]) for name in ("mm", "Mm", " rh", "t")]
    [[1], [0, 1], [2], [3]]
    """
    if name.strip() in names:
        return [names.index(name.strip())]
    wanted = folded(name)
    known = list(map(folded, names))
    shortened = [re.sub(r"^#|:$| ?[(\[][^(\[]*[)\]]$", "", other) for other in known]
    for spellings in (known, shortened):
        if wanted in spellings:
            return [at for at, other in enumerate(spellings) if other == wanted]
    ending = re.compile(rf"[.:/]{re.escape(wanted)}$")
    return [
        at
        for at, other in enumerate(known)
        if wanted in (last_parts(other), other.removesuffix(".value")) or ending.search(other)
    ]


def last_parts(name: str) -> str:
    """Shorten each nested name within a name.

    >>> last_parts("n1 message.payload.temp"), last_parts("accel.0")
    ('n1 temp', 'accel.0')
    """
    return re.sub(r"(?<!\S)\S+[.:](?=[^\W\d])", "", name)


def repeated(names: Iterable[str]) -> list[str]:
    """Return the names that come more than once, in the order in which they first come.

    >>> repeated("abcba")
    ['a', 'b']
    """
    return [name for name, count in Counter(names).items() if count > 1]


def distinct(names: Sequence[str]) -> list[str]:
    """Number the columns that have no name, and tell apart those that share one.

    >>> distinct(["", "T", "T"])
    ['c1', 'T (column 2)', 'T (column 3)']
    """
    names = [name or f"c{at}" for at, name in enumerate(names, 1)]
    counts = Counter(names)
    return [
        name if counts[name] == 1 else f"{name} (column {at})" for at, name in enumerate(names, 1)
    ]
