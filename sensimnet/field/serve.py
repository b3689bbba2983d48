"""`sensimnet serve`: a plan's fusion centre, live on an MQTT broker.

`Service` knows of messages and of the time, and nothing of sockets. `serve` connects it to a
broker, whose client runs in its own thread and only fills a queue.
"""

import contextlib
import json
import os
import re
import ssl
import time
from datetime import UTC, datetime
from itertools import compress
from pathlib import Path
from queue import Empty, Queue
from typing import Any, Literal
from urllib.parse import unquote, urlsplit

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion

from sensimnet.core.aliases import Fields, Texts
from sensimnet.core.errors import InputError, listed
from sensimnet.core.files import refuse_foreign, write_atomically
from sensimnet.core.fuser import Answer
from sensimnet.core.plan import Plan, installation_of
from sensimnet.core.series import round_index
from sensimnet.core.stored import Stored, read
from sensimnet.core.text import Say, checksum
from sensimnet.field.messages import Inbox, Mark

PASSWORD = "SENSIMNET_MQTT_PASSWORD"  # The name of the environment variable.
_STATE_BEGINNING = '{"kind":"service"'
_MOST_ROUNDS_CAUGHT_UP = 100  # After a longer stop, the rest pass as a gap in a log does.
_MATCH_WITHIN_S = 60
_MOST_QUEUED = 10_000  # Then the client stops reading, and the broker holds the rest.


class _Saved(Stored):
    kind: str = "service"
    format: Literal[1] = 1
    plan: str  # Its checksum.
    origin_s: float  # When round 0 began.
    in_step: bool  # The rounds are timed by the first news, and no longer by the service's start.
    marks: dict[str, Mark]
    fuser: Fields


class Service:
    """Gathers messages into rounds by its own clock, and answers."""

    def __init__(self, plan: Plan, prefix: str, state: Path | None, now_s: float, say: Say) -> None:
        self.site = site = installation_of(plan)
        if site.period_s is None:
            raise InputError("The plan does not say how long a round is. Plan it again.")
        if site.data_keys.get("totals"):
            raise InputError(
                "The plan reads data.totals as their increase in each round, which `serve` cannot "
                "do. Plan from a log of rates, or give the increases to plan.fuser()."
            )
        self.period_s = site.period_s
        self._state = state
        self._checksum = checksum([plan.sensors, plan.rules, plan.estimator.to_dict()])
        self.sensors = list(compress(plan.sensors, plan.replicas))
        # A plan that recalibrates takes its true targets from messages too.
        self._truths = [name for name in site.targets if name not in plan.sensors]
        self._truths *= bool(plan.estimator.setting("recalibrate_rounds"))
        self.inbox = Inbox(site, self.sensors + self._truths, prefix, say)
        self.fuser = plan.fuser()
        self._origin_s = now_s
        self._in_step = False
        self._has_news = False
        if state and state.exists():
            saved = self._read(state)
            self.fuser = plan.fuser(saved.fuser)
            self.inbox.marks = saved.marks
            self._origin_s = saved.origin_s
            self._in_step = saved.in_step
        self._save()

    def take(self, topic: str, payload: bytes, retained: bool, now_s: float) -> None:
        """Add a message to the open round."""
        for name, value in self.inbox.news(topic, payload, retained, now_s):
            try:
                if isinstance(value, bool) or value is None or value != value:
                    raise InputError
                if name in self._truths:
                    self.fuser.add({}, {name: value})
                else:
                    self.fuser.add({name: value})
            except InputError:
                self.inbox.skip("with no usable number", topic, value)
                continue
            if not self._in_step:
                self._begin_round(now_s)
            self._in_step = self._has_news = True

    def answers(self, now_s: float) -> list[Fields]:
        """End the rounds that are over, and return their answers. With none, answer any news."""
        fuser = self.fuser
        answers = []
        over = int(round_index(now_s, self._origin_s, self.period_s)) - fuser.rounds
        if over < -1:  # The clock has been set back.
            self._begin_round(now_s)
        for _ in range(min(over, fuser.delay + _MOST_ROUNDS_CAUGHT_UP)):
            answers.append(self._line(fuser.rounds, fuser.update({})))
        if over > len(answers):
            fuser.skip(over - len(answers))
        if over > len(answers) or (self._has_news and not answers):
            answers.append(self._line(fuser.rounds, fuser.answer()))
        if answers:
            self._has_news = False
            self._save()
        return answers

    def _begin_round(self, now_s: float) -> None:
        self._origin_s = now_s - self.fuser.rounds * self.period_s

    def _line(self, given_in: int, answer: Answer) -> Fields:
        time_s = self._origin_s + (given_in - self.fuser.delay) * self.period_s
        when = datetime.fromtimestamp(time_s, UTC).isoformat(timespec="milliseconds")
        line = {"time": when, "answer": answer, "overdue": self.fuser.overdue}
        if self.fuser.cut is not None and isinstance(answer, float):
            line["alarm"] = answer >= self.fuser.cut
        return line

    def _read(self, path: Path) -> _Saved:
        refuse_foreign(path, _STATE_BEGINNING)
        try:
            saved = read(_Saved, json.loads(path.read_bytes()), str(path))
        except ValueError as error:
            raise InputError(f"{path} is damaged. Remove it, to start afresh.") from error
        if saved.plan != self._checksum:
            raise InputError(f"{path} is the state of another plan. Remove it, or name another.")
        return saved

    def _save(self) -> None:
        if self._state:
            saved = _Saved(
                plan=self._checksum,
                origin_s=self._origin_s,
                in_step=self._in_step,
                marks=self.inbox.marks,
                fuser=self.fuser.state(),
            )
            write_atomically(self._state, saved.model_dump_json())


class Announcements:
    """The retained messages that tell Home Assistant of each answer, and whether to trust it."""

    def __init__(self, service: Service, prefix: str) -> None:
        self._service = service
        self._prefix = prefix
        # An id may hold only ASCII letters, digits and dashes, so a checksum tells names apart.
        self._ids = {
            name: re.sub(r"[^A-Za-z0-9]+", "_", f"{prefix} {name}")[:60]
            + "_"
            + checksum([prefix, name])[:8]
            for name in service.site.targets
        }

    def messages(self) -> Texts:
        """Return, by topic, whether each answer's inputs are there."""
        overdue = self._service.fuser.overdue
        gone = self._ids if len(overdue) == len(self._service.sensors) else overdue
        return {
            f"{self._prefix}/status/{own}": "offline" if name in gone else "online"
            for name, own in self._ids.items()
        }

    def configurations(self) -> Texts:
        """Return, by topic, what makes each answer an entity."""
        prefix = self._prefix
        configurations = {}
        for name, own in self._ids.items():
            key = f"[{json.dumps(name, ensure_ascii=False)}]" if len(self._ids) > 1 else ""
            entity = {
                "name": name,
                "unique_id": own,
                "state_topic": f"{prefix}/answer",
                "value_template": f"{{{{ value_json.answer{key} }}}}",
                "state_class": "measurement",
                "availability": [
                    {"topic": f"{prefix}/status"},
                    {"topic": f"{prefix}/status/{own}"},
                ],
                "availability_mode": "all",
                "device": {"identifiers": [prefix], "name": prefix},
            }
            if unit := self._service.site.unit_of(name):
                entity["unit_of_measurement"] = unit
            configurations[f"homeassistant/sensor/{own}/config"] = json.dumps(entity)
        return configurations


def serve(
    plan: Plan,
    broker: str,
    prefix: str,
    state: Path | None,
    discovery: bool,
    ca_file: Path | None,
    say: Say,
) -> None:
    """Answer on the broker, and on standard output, until interrupted."""
    if not re.fullmatch(r"[^+#$\x00-\x1f][^+#\x00-\x1f]{0,200}", prefix):
        raise InputError(f'--prefix cannot be "{prefix}". Give a topic with no + or # in it.')
    service = Service(plan, prefix, state, time.time(), say)
    inbox = service.inbox
    status = f"{prefix}/status"
    announcements = Announcements(service, prefix) if discovery else None
    events: Queue[Any] = Queue(_MOST_QUEUED)
    client = _connect(broker, ca_file, status, events, say)
    published: Texts = {}  # The retained messages, since the last connection.
    match_by_s = float("inf")
    try:
        while True:
            batch = []
            with contextlib.suppress(Empty):
                batch.append(events.get(timeout=min(service.period_s / 20, 1)))
            batch += [events.get() for _ in range(events.qsize())]
            now_s = time.time()
            answers = service.answers(now_s)
            for event in batch:
                if isinstance(event, MQTTMessage):
                    if not event.topic.startswith((status, f"{prefix}/answer")):
                        service.take(event.topic, bytes(event.payload), event.retain, now_s)
                elif isinstance(event, str):
                    say(event)
                elif event.is_failure:
                    raise InputError(
                        f"The broker refused the connection: {event}. Check the user, as in "
                        f"mqtt://USER@HOST, and the password in {PASSWORD}."
                    )
                else:
                    client.subscribe([(topic, 1) for topic in inbox.topics])
                    published = {}
                    match_by_s = now_s + min(3 * service.period_s, _MATCH_WITHIN_S)
                    say(f"Connected. The answers go to {prefix}/answer.")
            retained = {status: "online"}
            if announcements:
                retained |= announcements.messages()
                if not published:
                    retained |= announcements.configurations()
            for topic, text in retained.items():
                if published.get(topic) != text and client.is_connected():
                    client.publish(topic, text, retain=True)
                    published[topic] = text
            for answer in answers + service.answers(now_s):
                client.publish(f"{prefix}/answer", line := json.dumps(answer))
                print(line, flush=True)
            if now_s > match_by_s:
                match_by_s = float("inf")
                for name, where in inbox.unmatched.items():
                    say(f'"{name}" has never matched a message so far. It is sought in {where}.')
    finally:
        client.on_message = client.on_disconnect = None
        client.publish(status, "offline", retain=True)
        client.disconnect()
        if inbox.skipped:
            say(f"Skipped {listed(f'{n:,} {cause}' for cause, n in inbox.skipped.items())}.")


def _connect(
    broker: str, ca_file: Path | None, status: str, events: Queue[Any], say: Say
) -> Client:
    """Start a client that keeps itself connected, and queues its messages and connections."""
    try:
        address = urlsplit(broker)
        host = address.hostname or ""
        secure = {"mqtt": False, "mqtts": True}[address.scheme]
        port = address.port or (8883 if secure else 1883)
        client = Client(CallbackAPIVersion.VERSION2)
        client.connect_async(host, port)
    except (ValueError, KeyError):
        raise InputError(
            "Give --broker as mqtt://HOST:PORT, or as mqtts://USER@HOST:PORT."
        ) from None
    if address.password is not None:
        raise InputError(f"Other users can see a command. Give the password in {PASSWORD}.")
    if ca_file and not secure:
        raise InputError("--ca is for TLS. Give --broker as mqtts://HOST:PORT.")
    if address.username:
        client.username_pw_set(unquote(address.username), os.environ.get(PASSWORD))
    client.will_set(status, "offline", retain=True)
    client.reconnect_delay_set(1, 8)
    client.on_message = lambda _, __, message: events.put(message)
    client.on_connect = lambda _, __, ___, reason, ____: events.put(reason)
    # In the queue too, so that a refusal ends the service before it promises to try again.
    client.on_disconnect = lambda *_: events.put(f"Not connected to {host}:{port}. Trying again.")
    try:
        if secure:
            client.tls_set_context(ssl.create_default_context(cafile=ca_file))
        client.reconnect()
    except (ssl.SSLError, FileNotFoundError) as error:
        raise InputError(
            f"TLS with {host}:{port} failed: {error}. For a broker with its own certificate, "
            "give that with --ca FILE."
        ) from error
    except OSError as error:
        say(f"Cannot reach {host}:{port}: {error.strerror or error}. Trying again.")
        client.connect_async(host, port)
    client.loop_start()
    return client
