"""A node's radio, which keeps the bill for all that the node does."""

from sensimnet.network.radios import Radio
from sensimnet.network.runtime.charge import Charge
from sensimnet.network.runtime.log import EventLog, Frame


class Transceiver:
    """Each step is billed as it is done, and returns false if the node is dead instead."""

    def __init__(self, number: int, radio: Radio, log: EventLog | None) -> None:
        self.number, self._log = number, log
        self._turnaround_us = radio.turnaround_us
        self.charge: Charge | None = None  # Watched only in a round in which a node may die.
        self.clear_bill()

    def clear_bill(self) -> None:
        self.frames = self.wake_us = self.receive_us = self.transmit_us = 0
        self.reading_mj = 0.0

    def wake(self, start_us: int, duration_us: int) -> bool:
        if self.charge and not self.charge.pay(start_us, duration_us):
            return False
        self.wake_us += duration_us
        if self._log:
            self._log.add(start_us, self.number, "wake", duration_us=duration_us)
        return True

    def read(self, time_us: int, energy_mj: float, frames: list[Frame]) -> bool:
        """Take the readings that go into these frames."""
        if self.charge and not self.charge.pay(time_us, reading_mj=energy_mj):
            return False
        self.reading_mj += energy_mj
        self.frames += len(frames)
        if self._log:
            for frame in frames:
                self._log.add(time_us, self.number, "read", frame)
        return True

    def listen(self, start_us: int, duration_us: int) -> bool:
        if self.charge and not self.charge.pay(start_us, duration_us):
            return False
        self.receive_us += duration_us
        if self._log and duration_us:
            self._log.add(start_us, self.number, "listen", duration_us=duration_us)
        return True

    def transmit(
        self, start_us: int, air_us: int, what: str, frame: Frame | None, peer: int | None
    ) -> bool:
        """Turn the radio round, at receive current, and then send a frame, its ACK or a beacon."""
        if self.charge and not self.charge.pay(start_us, self._turnaround_us, air_us):
            return False
        self.receive_us += self._turnaround_us
        self.transmit_us += air_us
        if self._log:
            self._log.add(start_us, self.number, "listen", duration_us=self._turnaround_us)
            on_air_us = start_us + self._turnaround_us
            self._log.add(on_air_us, self.number, what, frame, peer=peer, duration_us=air_us)
        return True


class MainsTransceiver(Transceiver):
    """The fusion centre's: it always listens, and nobody is billed."""

    def listen(self, start_us: int, duration_us: int) -> bool:
        return True

    def transmit(
        self, start_us: int, air_us: int, what: str, frame: Frame | None, peer: int | None
    ) -> bool:
        if self._log:
            on_air_us = start_us + self._turnaround_us
            self._log.add(on_air_us, self.number, what, frame, peer=peer, duration_us=air_us)
        return True
