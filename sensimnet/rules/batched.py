"""Trade delay for battery: a node keeps its changes, and sends many of them in one frame.

A frame is a string of bits, read from the top bit of its first byte on. A node with m sensors
gives each reading a position, m × round + the sensor's place on the node. For each change in turn
the frame has

1. the distance from the last change's position, or for the first change its place + 1;
2. if it is the sensor's first in this frame, its whole level in the quantiser's bits, and otherwise
   a sign bit (1 for down) and the number of strides by which the level has moved.

Last comes the distance to the first position of the round after the one in which the frame leaves,
which dates all the changes. Any further bits are 0. Distances and strides are in Elias's gamma
code: a number's binary digits, after one 0 for each digit but the first.

So each frame stands alone. All is in whole levels, so the exported C makes the same frames.
"""

import math
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import Field

from sensimnet.core.air_limit import Meter, charge, has_room, next_round
from sensimnet.core.arrays import FloatArray, IntArray
from sensimnet.core.compiled import compiled, subroutine
from sensimnet.core.errors import Infeasible, InputError
from sensimnet.core.sending import Exchange, Messages, Rule, Wiring
from sensimnet.rules.level import Threshold

MOST_DELAY = 100_000
_GRIDS = (1.0, 1.25, 1.5, 1.75, 2.0)
_FRAME_BYTES = (4, 6, 9, 13, 19, 27, 39, 55, 79, 115)
_NONE = -1


class Batched(Rule):
    """Note each change of more than `threshold`, and send a node's changes together.

    A frame leaves when its oldest change is `delay` rounds old, or when it is full. One that the
    air-time limit holds back is given up, and the next begins with its sensors' present values.
    """

    kind = "batched"

    threshold: Threshold = 0.0
    """With no frame lost, no value is further than this from its reading, or half a level."""
    delay: Annotated[int, Field(ge=1, le=MOST_DELAY)]
    """A round's value is due at the fusion centre this many rounds later."""
    grid: Annotated[float, Field(ge=1, le=2)] = 1.5
    """The length of a stride, in thresholds. A long one suits a steady trend, a short one noise."""
    frame_bytes: Annotated[int, Field(ge=1, le=255)] | None = None
    """The room in its node's frame. On LoRaWAN a frame is only as long as what it holds."""
    head_start: Annotated[int, Field(ge=0, le=MOST_DELAY)] = 0
    """Its node's first frame leaves this many rounds early, so that nodes can take turns."""

    @property
    def deadband(self) -> float:
        return self.threshold

    def exchange(self) -> type[Exchange]:
        return BatchedExchange

    def sender(self) -> Any:
        raise InputError('The rule "batched" runs for a whole node, and has no step for a sensor.')

    receiver = sender

    def sentence(self, period_s: float, unit: str | None = None) -> str:
        change = f"{self.threshold:.3g} {unit or ''}".rstrip()
        due = f"{self.delay * period_s:,.6g} s"
        return self._says(period_s, f"sends its changes of over {change} together, within {due}")

    def slower(self, factor: float) -> Rule:
        return self.model_copy(update={"threshold": self.threshold * factor})

    @staticmethod
    def tuned(replay: Any, rules: list[Rule]) -> list[Rule]:
        """Give each node the grid, and then the frame size, that cost it least on a replay's rows.

        `rules` has every sensor's rule, and those that sleep are left as they are.
        """
        costs = replay.network.costs
        for key, choices in ("grid", _GRIDS), ("frame_bytes", _FRAME_BYTES):
            if key == "frame_bytes" and replay.wiring[0].packed:
                break  # Room that is not used costs nothing there.
            trials = [
                [rule.model_copy(update={key: choice}) if rule.delay else rule for rule in rules]
                for choice in choices
            ]
            energy_mj = [costs.node_energy_mj(replay.send(trial).traffic) for trial in trials]
            best = np.argmin(energy_mj, axis=0) @ costs.carries
            rules = [trials[choice][sensor] for sensor, choice in enumerate(best.tolist())]
        return rules


class Coding(NamedTuple):
    """A node's settings in whole numbers. The arrays have an entry for each of its sensors."""

    bits: IntArray
    tolerance: IntArray  # A reading that is more levels than this from the value held is a change.
    stride: IntArray  # At most 2 × tolerance + 1, so that some stride always comes near enough.
    quiet: IntArray  # So many rounds after a sensor's last frame, its value is noted anyway.
    wait: int  # The rounds from a frame's first change until it leaves.
    head_start: int  # How much less than that a frame waits which begins with a first value.
    room_bits: int  # For the changes. The rest of the frame is kept for its last distance.
    padded_bytes: int  # The size of every frame, or 0 where each is as short as it can be.


class BatchedExchange(Exchange):
    """The one buffer of a node, and what the fusion centre has from it that is not yet due."""

    def __init__(self, sensors: list[int], rules: list[Batched], wiring: list[Wiring]) -> None:
        node = wiring[0]
        count = len(sensors)
        self.delay = rules[0].delay
        if any(each.distorted for each in wiring):
            raise Infeasible(
                'The rule "batched" sends coded frames, which a link that adds noise or flips bits '
                'would destroy. Set link.kind = "packet".'
            )
        bits = np.array([each.quantiser.bits for each in wiring])
        levels = np.array(
            [r.threshold / w.quantiser.step for r, w in zip(rules, wiring, strict=True)]
        )
        # Rounding a reading to its level takes half a level of the threshold.
        tolerance = np.floor(levels - 0.5).clip(0, 2.0**bits).astype(np.int64)
        stride = np.floor([rule.grid for rule in rules] * tolerance).astype(np.int64) + 1
        heartbeat = np.array([rule.heartbeat or 2**40 for rule in rules])
        wait = int(min(self.delay, heartbeat.min() - 1))

        last_bits = _code_bits((wait + 1) * count)
        least = math.ceil((bits.sum() + count * 3 // 2 + _code_bits(count) + last_bits) / 8)
        most = node.most_bytes - 1  # The exported code may need one byte to name the node.
        if least > most:
            raise Infeasible(
                f'Under the rule "batched", node "{node.node}" needs frames of {least + 1} bytes, '
                f"and its radio allows {node.most_bytes}. Give it fewer sensors or sensors.bits."
            )
        usual = most if node.packed else least + count * wait // 8
        self._size = min(max(least, *(rule.frame_bytes or usual for rule in rules)), most)
        room_bits = 8 * self._size - last_bits
        padded_bytes = 0 if node.packed else self._size
        # No frame but one that never waits leaves in its first round, so no round has two.
        head_start = min(max(rule.head_start for rule in rules), max(wait - 1, 0))
        self.coding = Coding(
            bits, tolerance, stride, heartbeat - wait, wait, head_start, room_bits, padded_bytes
        )
        self.lengths = np.array([0, self._size + node.check_bytes])
        super().__init__(sensors, rules, wiring)

        self._sensors = np.zeros(count, _SENSOR)
        self._sensors["held"] = _NONE
        self._frame, self._buffer = np.zeros(1, _FRAME), np.zeros(self._size, dtype=np.uint8)
        self._not_yet_due = np.full((count, self.delay), _NONE)

    def message_bytes(self) -> list[int]:
        return [self._size] + [0] * (len(self.sensors) - 1)

    def longest_frame_bytes(self) -> int:
        return int(self.lengths[-1])

    def send(self, messages: Messages) -> None:
        """Pack the frames. A gap in a log changes nothing, since any jump can be carried."""
        values = messages.values
        first = self.sensors[0]
        levels = np.empty((len(self.sensors), values.shape[1]), dtype=np.int64)
        for row, sensor, wiring in zip(levels, self.sensors, self.wiring, strict=True):
            quantiser = wiring.quantiser
            row[:] = quantiser.encode(np.fmax(values[sensor], quantiser.low))
            row[np.isnan(values[sensor])] = _NONE
        sizes = np.zeros(values.shape[1], dtype=np.int16)
        data = np.empty(len(sizes) * self._size, dtype=np.uint8)
        node = _Node(
            self.coding,
            self._sensors,
            self._frame,
            self._buffer,
            self.meter,
            self.wiring[0].check_bytes,
        )
        compiled(_pack)(node, levels, int(messages.first_round), sizes, data)
        values[self.sensors] = np.nan
        values[first, sizes > 0] = self.wiring[0].quantiser.low  # Any number says that it sends.
        messages.sizes[first], messages.contents[first] = sizes, data[: sizes.sum()].copy()

    def receive(self, messages: Messages, values: FloatArray, frames: IntArray) -> None:
        """Unpack the frames that arrive, and give each value in the round in which it is due."""
        first = self.sensors[0]
        rounds = values.shape[1]
        due = np.pad(self._not_yet_due, [(0, 0), (0, rounds)], constant_values=_NONE)
        arrived = frames[first] > 0
        compiled(_unpack)(
            self.coding, messages.contents[first], messages.sizes[first], arrived, due
        )
        self._not_yet_due = due[:, rounds:].copy()
        for levels, sensor, wiring in zip(due, self.sensors, self.wiring, strict=True):
            values[sensor] = wiring.quantiser.decode(levels[:rounds])
            frames[sensor] = levels[:rounds] != _NONE


# The kernels. For each sensor a node keeps the level that the fusion centre will hold, the round
# of its last frame, and whether it is in the open frame or was in one that was given up.
_SENSOR = np.dtype([(name, "i8") for name in ("held", "sent_round", "in_frame", "given_up")])
# The open frame's length in bits, the round of its first change, and the position of its last.
_FRAME = np.dtype([(name, "i8") for name in ("bits", "first_round", "position")])


class _Node(NamedTuple):
    coding: Coding
    sensors: Any
    frame: Any
    buffer: Any
    meter: Meter
    check_bytes: int


def _pack(node: _Node, levels: IntArray, first_round: int, sizes: Any, data: Any) -> None:
    """Note the changes in (sensors, rounds) of levels. Put the frames end to end in `data`."""
    coding = node.coding
    frame = node.frame[0]
    count = len(levels)
    filled = 0
    for offset in range(levels.shape[1]):
        now = first_round + offset
        size = 0
        next_round(node.meter)
        for place in range(count):
            sensor = node.sensors[place]
            level = levels[place, offset]
            if level == _NONE:
                continue
            change = level - sensor.held
            stride = coding.stride[place]
            strides = (abs(change) + stride // 2) // stride
            if sensor.held != _NONE and abs(change) > coding.tolerance[place]:
                level = _moved(coding, place, sensor.held, strides if change > 0 else -strides)
            elif sensor.in_frame or not (
                sensor.held == _NONE
                or sensor.given_up
                or now - sensor.sent_round >= coding.quiet[place]
            ):
                continue
            position = count * now + place
            value_bits = 1 + _code_bits(strides) if sensor.in_frame else coding.bits[place]
            needed = _code_bits(position - frame.position) + value_bits
            if frame.bits and frame.bits + needed > coding.room_bits:
                size = _leave(node, now, data[filled:])
            if not frame.bits:
                frame.first_round = now - coding.head_start if sensor.held == _NONE else now
                frame.position = count * now - 1
            _write_code(node, position - frame.position)
            if sensor.in_frame:
                _write(node, 1 if change < 0 else 0, 1)
                _write_code(node, strides)
            else:
                _write(node, level, coding.bits[place])
            frame.position = position
            sensor.held = level
            sensor.in_frame = 1
        if frame.bits and now - frame.first_round >= coding.wait:
            size = _leave(node, now, data[filled:])
        sizes[offset] = size
        filled += size


@subroutine
def _leave(node: _Node, now: int, data: Any) -> int:
    """Close the open frame and copy it to the start of `data`. Return its bytes, if it is sent."""
    frame = node.frame[0]
    _write_code(node, len(node.sensors) * (now + 1) - frame.position)
    size: int = node.coding.padded_bytes or (frame.bits + 7) // 8
    may_send = has_room(node.meter, size + node.check_bytes)
    if may_send:
        charge(node.meter, size + node.check_bytes)
    for index in range(size):
        data[index], node.buffer[index] = node.buffer[index], 0
    for place in range(len(node.sensors)):
        sensor = node.sensors[place]
        if sensor.in_frame:
            sensor.in_frame = 0
            sensor.given_up = not may_send
            sensor.sent_round = now
    frame.bits = 0
    return size if may_send else 0


def _unpack(coding: Coding, data: Any, sizes: Any, arrived: Any, due: IntArray) -> None:
    """Write each level of the frames that arrived in the column of the round in which it is due."""
    count = len(due)
    delay = due.shape[1] - len(sizes)
    end = 0
    changes = np.empty((8 * 256, 2), dtype=np.int64)  # Their positions and levels.
    held = np.empty(count, dtype=np.int64)
    at = np.zeros(1, dtype=np.int64)
    for offset in np.flatnonzero(sizes):
        end += sizes[offset]
        if not arrived[offset]:
            continue
        frame = data[end - sizes[offset] : end]
        last_bit = 8 * len(frame) - 1
        while not frame[last_bit // 8] >> (7 - last_bit % 8) & 1:
            last_bit -= 1
        held[:], at[0], found = _NONE, 0, 0
        position = _read_code(frame, at) - 1
        while at[0] <= last_bit:
            place = position % count
            if held[place] == _NONE:
                held[place] = _read(frame, at, coding.bits[place])
            else:
                sign = 1 - 2 * _read(frame, at, 1)
                held[place] = _moved(coding, place, held[place], sign * _read_code(frame, at))
            changes[found, 0], changes[found, 1] = position, held[place]
            position = position + _read_code(frame, at)
            found = found + 1
        for earlier, level in changes[:found]:
            age = position // count - 1 - earlier // count
            due[earlier % count, offset + delay - age] = level


@subroutine
def _moved(coding: Coding, place: int, level: int, strides: int) -> int:
    """Return a level after so many strides, within the quantiser's range."""
    return int(min(max(level + strides * coding.stride[place], 0), (1 << coding.bits[place]) - 1))


@subroutine
def _code_bits(number: int) -> int:
    """Return the length of a number's gamma code.

    >>> [_code_bits(number) for number in (1, 2, 3, 4)]
    [1, 3, 3, 5]
    """
    bits = 1
    while number > 1:
        number = number >> 1
        bits = bits + 2
    return bits


@subroutine
def _write_code(node: _Node, number: int) -> None:
    _write(node, number, _code_bits(number))


@subroutine
def _write(node: _Node, number: int, bits: int) -> None:
    """Append a number in so many bits to the open frame, whose unused bits are all 0."""
    frame = node.frame[0]
    frame.bits += bits
    at = frame.bits - 1
    while number:
        node.buffer[at // 8] |= (number & 1) << (7 - at % 8)
        number = number >> 1
        at = at - 1


@subroutine
def _read_code(frame: Any, at: IntArray) -> int:
    zeros = 0
    while not _read(frame, at, 1):
        zeros += 1
    return 1 << zeros | _read(frame, at, zeros)


@subroutine
def _read(frame: Any, at: IntArray, bits: int) -> int:
    """Read a number of so many bits from bit `at[0]` on, and move that on."""
    number = 0
    for _ in range(bits):
        number = number << 1 | (frame[at[0] // 8] >> (7 - at[0] % 8) & 1)
        at[0] += 1
    return number
