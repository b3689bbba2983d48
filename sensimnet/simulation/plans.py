"""Running a plan, or the plans that a controller asks for, on a network."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from sensimnet.core.estimator import Fused, Received
from sensimnet.core.moments import Moments
from sensimnet.core.plan import Plan
from sensimnet.core.protocols import Control, Seen
from sensimnet.core.streams import Streams
from sensimnet.data.world import World
from sensimnet.network import Deployment
from sensimnet.network.bursts import LEAST_BURSTS, burst_counts
from sensimnet.network.runtime import Trace
from sensimnet.simulation.engine import RunState, make_schedule, worst_round_mj
from sensimnet.simulation.network_state import NetworkState
from sensimnet.simulation.outcome import Answers, Outcome, sum_up
from sensimnet.simulation.run import Engines, Run, pick_engine
from sensimnet.simulation.running_plan import RunningPlan
from sensimnet.simulation.sensing import RoundBlock

Replan = Callable[[Deployment], Plan | None]

# Long blocks spread the cost of each NumPy call, and these limits keep their memory small.
_BLOCK_ROUNDS = 10_000
_BLOCK_VALUES = 1 << 21
_BLOCK_FRAMES = 1 << 18  # Of any one sensor.


def simulate(
    plan: Plan | Control,
    world: World,
    deployment: Deployment,
    run: Run,
    streams: Streams,
    *,
    replan: Replan | None = None,
    trace: Trace | None = None,
    replay: bool = False,
) -> Outcome:
    """Run a plan, or those that a controller asks for, on the world's test rows.

    Whenever the set of dead nodes changes, routes heal from the next round, and `replan` may give
    a new plan for the healed network. `trace` is given every event, in order of time. With
    `replay`, the outcome keeps the truth, the answers and the frames of the first pass.
    """
    if trace is not None:
        run = replace(run, engine="events")
    if isinstance(plan, Plan):
        deployment = deployment.installed_for(plan.replicas > 0)
    return _Simulation(plan, world, deployment, run, streams, replan, trace, replay).outcomes()[0]


def simulate_alike(
    plans: Sequence[tuple[Plan, bool]],
    world: World,
    deployment: Deployment,
    run: Run,
    streams: Streams,
) -> list[Outcome]:
    """Return what `simulate` gives for each plan and its `replay`, playing the network once.

    The plans must have the same sending rules, and remember nothing from round to round.
    """
    (first, replay), *others = plans
    deployment = deployment.installed_for(first.replicas > 0)
    simulation = _Simulation(first, world, deployment, run, streams, None, None, replay)
    for plan, replay in others:
        simulation.answer_with(plan, replay)
    return simulation.outcomes()


class _Simulation:
    """The plan in force, played and scored from one change in the network to the next."""

    def __init__(
        self,
        plan: Plan | Control,
        world: World,
        deployment: Deployment,
        run: Run,
        streams: Streams,
        replan: Replan | None,
        trace: Trace | None,
        replay: bool,
    ) -> None:
        self._world = world
        self._run = run
        self._streams = streams
        self._replan = replan
        self._engine = pick_engine(deployment, run)
        rows = world.test_rows(run.rounds, streams)
        self._state = RunState(rows, deployment, run.faults, streams, run.rounds - 1, trace)
        if world.passes.series and world.passes.series.noisy:
            self._state.sensing.add_no_noise()
        self._engines = Engines(self._engine, self._state)
        self._answers: list[Answers] = []  # The first's plan says who sends.
        self._replans = 0
        self._changed = False  # A controller changed its request.
        self._senders: set[int] = set()  # The nodes that have had a frame to send.
        self._awake = np.zeros(len(deployment.spec.sensors), dtype=bool)  # In any round.
        self._control = None
        if not isinstance(plan, Plan):
            self._control = ControlLoop(plan, world.moments, self._state.network)
            plan = self._control.plan()
        self._asked = plan
        self.answer_with(plan, replay)
        self._follow()

    @property
    def _running(self) -> RunningPlan:
        return self._answers[0].running

    def answer_with(self, plan: Plan, replay: bool) -> None:
        self._answers.append(Answers(self._start(plan), self._world, self._run, replay))

    def outcomes(self) -> list[Outcome]:
        state = self._state
        rounds = self._run.rounds
        size = min(_BLOCK_ROUNDS, _BLOCK_VALUES // len(self._world.moments.names))
        for first in range(0, rounds, size):
            block = state.sensing.next_block(min(size, rounds - first))
            while block:
                block = block[self._play(block) :]
        if state.log:
            state.log.begin_round(rounds)
        return list(map(self._outcome, self._answers))

    def _outcome(self, answers: Answers) -> Outcome:
        state = self._state
        passes = self._world.passes
        bursts = burst_counts(state.network.deployment.spec, self._senders, self._run.rounds)
        carried = self._running.remembers or self._changed or passes.consecutive or len(bursts) > 0
        interval, reliable = answers.score.interval(carried, passes)
        reliable &= bool((bursts >= LEAST_BURSTS).all())
        held = self._running.held_back_rounds
        return sum_up(
            answers, state, self._engine, interval, reliable, self._replans, held, self._awake
        )

    def _play(self, block: RoundBlock) -> int:
        """Play as many of the block's rounds as can be played together, and return how many."""
        network = self._state.network
        if network.heal():
            self._plan_again()
            self._follow()
        if control := self._control:
            if (plan := control.plan()) is not self._asked:
                self._asked = plan
                self._changed = True
                self._change_to(plan)
                self._follow()
            elif control.asking != bool(self._schedule.request_us):
                self._follow()
            block = block[: control.rounds_alike]
        running = self._running
        block = running.stretch(block)
        calm_rounds = network.calm_rounds(self._worst_mj, min(len(block), self._longest_stretch))
        calm = calm_rounds > 0
        block = block[: max(calm_rounds, 1)]
        offer, messages = running.send(block, self._schedule)
        offer = offer._replace(ends_run=block.rounds[-1] == self._state.last_round)
        levels = {
            turn.sensor: messages.values[turn.sensor]
            for turn in self._schedule.turns
            if running.plan.rules[turn.sensor].one_frame
        }
        arrived, usage = self._engines.pick(calm).play(block, offer, levels, calm)
        received = running.ends.receive(messages, arrived)
        network.pass_rounds(len(block), usage)
        if due := running.due(block):
            received = received[-len(due) :]
            frames = arrived[-len(due) :].frames
            live_nodes = int(network.alive.sum())
            fused, *_ = (each.add(due, received, frames, live_nodes) for each in self._answers)
            if control:
                control.played(len(block), received, fused)
        return len(block)

    def _start(self, plan: Plan) -> RunningPlan:
        return RunningPlan(plan, self._state.network.deployment, self._world.passes, self._streams)

    def _change_to(self, plan: Plan) -> None:
        running = self._start(plan)
        running.take_over(self._running)
        self._answers[0].running = running

    def _follow(self) -> None:
        deployment = self._state.network.deployment
        asking = bool(self._control and self._control.asking)
        self._schedule = schedule = make_schedule(deployment, self._running.ends, on_request=asking)
        self._awake |= self._running.plan.replicas > 0
        self._senders.update(node for turn in schedule.turns for node in turn.path)
        self._worst_mj = worst_round_mj(deployment, schedule.ready_us, schedule.turns)
        frames = max([1, *(turn.frames for turn in schedule.turns)])
        self._longest_stretch = -(-_BLOCK_FRAMES // frames)
        if self._running.plan.timed:
            even_rounds = deployment.supply.even_rounds(self._worst_mj)
            self._longest_stretch = max(int(min(self._longest_stretch, even_rounds)), 1)

    def _plan_again(self) -> None:
        network = self._state.network
        if self._replan and network.alive.any() and (plan := self._replan(network.deployment)):
            self._change_to(plan)
            self._replans += 1
            if log := self._state.log:
                log.add(network.now_us, network.deployment.fusion, "replan")


class ControlLoop:
    _plan: Plan

    def __init__(self, control: Control, moments: Moments, network: NetworkState) -> None:
        self._control = control
        self._network = network
        self._heard = np.zeros(len(moments.names), dtype=int)
        self._estimates = moments.mean
        self._answers = moments.target_means
        self._rounds_left = 0
        self.asking = False  # The nodes listen for a request in the next round.

    def plan(self) -> Plan:
        """Return the plan for the next round, and ask for one if the last has run out."""
        if not self._rounds_left:
            self._plan, self._rounds_left = self._control.ask(self._seen())
            self.asking = True
        return self._plan

    @property
    def rounds_alike(self) -> int:
        """How many of the next rounds can be played together."""
        return 1 if self.asking else self._rounds_left

    def played(self, rounds: int, received: Received, fused: Fused) -> None:
        self._rounds_left -= rounds
        self._heard = received.frames[:, -1]
        self._estimates = fused.estimates[:, -1]
        self._answers = fused.answers[:, -1]
        self._control.played(rounds, self.asking, whole=not self._network.deployment.dead)
        self.asking = False

    def _seen(self) -> Seen:
        ledger = self._network.ledger
        nodes = self._network.deployment.spec.radio_names[:-1]
        answers = self._answers
        share = ledger.charge_mj / np.maximum(ledger.supply.capacity_mj, 1e-300) * ~ledger.flat
        return Seen(
            round=self._network.round,
            heard=self._heard.copy(),
            estimates=self._estimates.copy(),
            answer=answers.item() if len(answers) == 1 else answers.copy(),
            battery=dict(zip(nodes, share.clip(0, 1).tolist(), strict=True)),
            spent_mj=float(ledger.used_mj().sum()),
        )
