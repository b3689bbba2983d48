"""Finding a plan's values in MQTT messages, and telling news from what is not.

A message is a bare number, as ESPHome sends, or JSON: Zigbee2MQTT's, an uplink of The Things Stack
or ChirpStack, or a user's own.
"""

import json
from collections import ChainMap, Counter, defaultdict
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from paho.mqtt.matcher import MQTTMatcher

from sensimnet.core.aliases import Names, Texts
from sensimnet.core.installation import Installation
from sensimnet.core.text import Say, brief

_UPLINK_TOPICS = ("v3/+/devices/+/up", "application/+/device/+/event/up")
# Where The Things Stack, ChirpStack and Zigbee2MQTT put each part of a message.
_VALUES = ("uplink_message.decoded_payload", "object")
_COUNTERS = ("uplink_message.f_cnt", "fCnt")
_STAMPS = ("received_at", "time", "last_seen")
_CLOCKS_DIFFER_S = 60
_LARGEST_MESSAGE = 1 << 20
_MILLISECONDS_FROM = 1e11  # As seconds, this stamp would be in the year 5138.

Mark = tuple[float | None, int | None]  # The stamp and the counter of a message.


class Inbox:
    """Reads the messages for some sensors, and counts those that it skips by cause."""

    def __init__(self, site: Installation, names: list[str], prefix: str, say: Say) -> None:
        self._site = site
        self._say = say
        self._late_s = max(site.period_s or 0, _CLOCKS_DIFFER_S)
        self.marks: dict[str, Mark] = {}  # By sensor, those of its latest news.
        self.skipped: Counter[str] = Counter()
        # By topic filter, the sensors that appear there and their fields.
        self.topics: dict[str, Texts] = defaultdict(dict)
        self._matcher: Any = MQTTMatcher()  # type: ignore[no-untyped-call]
        self.unmatched: Texts = {}  # Where each sensor that has never appeared is sought.
        sensors = {each.sensor: each for each in site.sensors}
        self._bare = {each.sensor for each in site.sensors if each.topic and not each.field}
        for name in names:
            own = sensors.get(name)
            topics = [own.topic] if own and own.topic else [f"{prefix}/readings", *_UPLINK_TOPICS]
            field = (own and own.field) or name
            self.unmatched[name] = f'the field "{field}" on {" or ".join(topics)}'
            for topic in topics:
                self.topics[topic][name] = field
                self._matcher[topic] = self.topics[topic]

    def news(
        self, topic: str, payload: bytes, retained: bool, now_s: float
    ) -> Iterator[tuple[str, Any]]:
        """Yield the sensors of which a message brings news, each with what it holds for them."""
        fields = ChainMap(*self._matcher.iter_match(topic))
        try:
            message = json.loads(payload[:_LARGEST_MESSAGE])
        except (ValueError, RecursionError):
            self.skip("that cannot be read", topic, payload[:60])
            return
        if isinstance(message, dict):
            decoded = _first(message, _VALUES)
            found = {
                name: value
                for name, field in fields.items()
                for value in (_at(message, field), _at(decoded, field))
                if value is not None
            }
        elif not (found := dict.fromkeys(fields.keys() & self._bare, message)):
            self.skip("that name no sensor", topic, message)
            return
        counter = _first(message, _COUNTERS)
        mark = _stamp_s(_first(message, _STAMPS)), counter if isinstance(counter, int) else None
        for name, value in found.items():
            self.unmatched.pop(name, None)
            if cause := "that were retained" if retained else self._stale(name, mark, now_s):
                self.skip(cause, topic, value)
            else:
                self.marks[name] = mark
                yield name, self._as_in_the_log(name, value)

    def skip(self, cause: str, topic: str, what: object) -> None:
        """Count what is skipped. Tell of the first of each cause, the tenth, the hundredth..."""
        self.skipped[cause] += 1
        if str(count := self.skipped[cause]).rstrip("0") == "1":
            self._say(f"Skipped messages {cause}: {count:,}. On {brief(topic)} came {brief(what)}.")

    def _stale(self, name: str, mark: Mark, now_s: float) -> str | None:
        """Say why a message with this stamp and counter is not news, if it is not."""
        stamp_s, counter = mark
        last_s, last_counter = self.marks.get(name, (None, None))
        if counter is not None and counter == last_counter:
            return "that were repeated"
        if stamp_s is None:
            return None
        if not stamp_s <= now_s + _CLOCKS_DIFFER_S:
            return "with a wild stamp"
        if stamp_s == last_s:
            return "that were repeated"
        return "that came late" if stamp_s < max(now_s - self._late_s, last_s or 0) else None

    def _as_in_the_log(self, name: str, value: Any) -> Any:
        """Treat missing codes and angles as the log that the plan was made from had them."""
        keys: Any = self._site.data_keys
        codes: Any = keys.get("missing", [])
        codes = codes.get(name, codes.get("default", [])) if isinstance(codes, dict) else codes
        if value in codes or str(value) in codes:
            return None
        wrap_deg = self._site.wrap_deg
        if wrap_deg and name in keys.get("angles", []) and isinstance(value, int | float):
            return (value - wrap_deg) % 360 + wrap_deg - 360 if abs(value) <= 720 else None
        return value


def _at(message: Any, path: str) -> Any:
    """Return what JSON holds under a key or else at a dotted path, or None.

    >>> _at({"a": {"b": 1}}, "a.b"), _at({"a.b": 2}, "a.b"), _at({"a": 3}, "a.b")
    (1, 2, None)
    """
    if not isinstance(message, dict):
        return None
    head, dot, rest = path.partition(".")
    return _at(message.get(head), rest) if dot and path not in message else message.get(path)


def _first(message: Any, paths: Names) -> Any:
    return next((found for path in paths if (found := _at(message, path)) is not None), None)


def _stamp_s(stamp: Any) -> float | None:
    """Return the seconds since 1970 of ISO 8601 text or of a number, or NaN if it is neither."""
    try:
        if isinstance(stamp, str):
            return datetime.fromisoformat(stamp).timestamp()
        return None if stamp is None else stamp / (1000 if stamp > _MILLISECONDS_FROM else 1)
    except (ValueError, TypeError, OverflowError, OSError):
        return float("nan")
