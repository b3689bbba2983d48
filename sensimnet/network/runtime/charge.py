"""A node's supply, in a round in which it may fail."""

from sensimnet.network.radios import Radio
from sensimnet.network.spec import NEVER_US


class Charge:
    """A node starts only what it can finish: before its charge runs out, or a fault strikes.

    Sleep and self-discharge drain it all the time, so each step is priced by what it adds.
    """

    def __init__(
        self, radio: Radio, charge_mj: float, idle_mj_per_us: float, now_us: int, off_us: int
    ) -> None:
        sleep_mj_per_us = radio.mj_per_us(radio.sleep_ma)
        self._receive_mj_per_us = radio.mj_per_us(radio.rx_ma) - sleep_mj_per_us
        self._transmit_mj_per_us = radio.mj_per_us(radio.tx_ma) - sleep_mj_per_us
        self._idle_mj_per_us = idle_mj_per_us
        self._spare_mj, self._since_us, self._off_us = charge_mj, now_us, off_us
        self._dead = False
        self.gave_out_us: int | None = None

    def pay(
        self, start_us: int, receive_us: int = 0, transmit_us: int = 0, reading_mj: float = 0.0
    ) -> bool:
        """Pay for a step, and tell whether that could be done. If not, the node is dead."""
        end_us = start_us + receive_us + transmit_us
        cost_mj = receive_us * self._receive_mj_per_us + transmit_us * self._transmit_mj_per_us
        if self._dead or end_us > self._off_us or start_us >= self._off_us:
            self._dead = True
        elif cost_mj + reading_mj > self._charge_mj(end_us):
            self.fail(start_us)
        else:
            self._spare_mj -= cost_mj + reading_mj
        return not self._dead

    def listening_limit_us(self, start_us: int) -> int:
        """Return the time at which the node dies, if it listens from `start_us` on."""
        if self._dead:
            return start_us
        drain = self._receive_mj_per_us + self._idle_mj_per_us
        lasts_us = min(self._charge_mj(start_us) / drain, NEVER_US) if drain > 0 else NEVER_US
        return max(start_us, min(start_us + int(lasts_us) - 1, self._off_us))

    def fail(self, time_us: int) -> None:
        """Let the node die: of an empty battery, unless a fault has struck by now."""
        if not self._dead and time_us < self._off_us:
            self.gave_out_us = time_us
        self._dead = True

    def _charge_mj(self, time_us: int) -> float:
        return self._spare_mj - self._idle_mj_per_us * (time_us - self._since_us)
