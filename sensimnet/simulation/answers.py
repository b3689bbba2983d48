"""One plan's answers in a run, and all that is recorded of them."""

from dataclasses import replace

from sensimnet.core.estimator import Fused
from sensimnet.data.world import World
from sensimnet.fusion import unwrapped
from sensimnet.simulation.engine import Arrivals
from sensimnet.simulation.outcome import Outcome
from sensimnet.simulation.records import FirstPass, SetAside
from sensimnet.simulation.running import RunningPlan
from sensimnet.simulation.score import Score
from sensimnet.simulation.sensing import Block
from sensimnet.simulation.trained import TrainedScore


class Answers:
    """Fuses what arrives, and scores it. With `replay`, it keeps the first pass too."""

    def __init__(self, running: RunningPlan, world: World, rounds: int, replay: bool) -> None:
        self.running, self.score = running, Score(rounds, world.moments)
        self._set_aside = SetAside(world.moments.names)
        self._first_pass = FirstPass(rounds, world) if replay else None
        self._trained = TrainedScore(rounds, world.moments) if running.line else None

    def add(self, block: Block, arrivals: Arrivals, live_nodes: int) -> Fused:
        """Answer consecutive rounds."""
        running = self.running
        fused = running.fuse(block, arrivals)
        self.score.add(block, running.estimator.model, fused, live_nodes)
        if self._trained:
            self._trained.add(block, running, arrivals, fused)
        if unwrapped(running.estimator).remembers:
            self.score.silences.add(block.first_round, len(block), arrivals.frames)
        self._set_aside.add(block.first_round, fused.set_aside)
        if self._first_pass:
            self._first_pass.add(block, fused.answers, arrivals.frames)
        return fused

    def added_to(self, outcome: Outcome) -> Outcome:
        """Return the outcome with the records that only some runs have."""
        return replace(
            outcome,
            screened=self._set_aside.spells if self._set_aside.screens else None,
            replay=self._first_pass.record() if self._first_pass else None,
            **(self._trained.fields() if self._trained else {}),
        )
