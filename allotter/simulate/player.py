"""Plays a scenario's steps on an engine."""

import os
from collections import deque
from collections.abc import Callable, Iterable
from itertools import compress, count, islice, repeat, starmap, takewhile
from typing import Any, NamedTuple

import allotter
from allotter.commands import COMMANDS
from allotter.simulate.comparing import differences
from allotter.simulate.scenario import Expect, InvalidReconfigure, Restart, Scenario, Step

_COMMANDS_AT_ONCE = 16_384
_NAMES: dict[type, str] = {kind: name for name, kind in COMMANDS.items()}


class Refusal(NamedTuple):
    step: int
    command: str
    cause: str


class Check(NamedTuple):
    """The result of an `expect`, which is met if there are no differences."""

    step: int
    observed: dict[str, Any]
    differences: list[str]


Outcome = Refusal | Check


async def play(
    scenario: Scenario,
    log: str | os.PathLike[str],
    report: Callable[[Outcome], object],
    progress: Callable[[int], object] = lambda played: None,
) -> None:
    """Play and use up the steps, on a new or an existing log."""
    player = _Player(scenario.steps, report, progress)
    config, restarts = scenario.config, True
    while restarts:
        clock = allotter.VirtualClock()
        async with allotter.open(log, config=config, clock=clock, instant_stops=True) as engine:
            restarts = await player.play_until_restart(engine)
        config = None


class _Player:
    def __init__(
        self,
        steps: deque[Step],
        report: Callable[[Outcome], object],
        progress: Callable[[int], object],
    ) -> None:
        self._steps, self._report, self._progress = steps, report, progress
        self._played = 0
        self._refused: list[int] = []

    async def play_until_restart(self, engine: "allotter.Engine") -> bool:
        """Says whether it met a `restart`, rather than the end."""
        while self._steps:
            self._progress(self._played)
            if kinds := self._next_commands():
                await self._execute(engine, kinds)
                continue
            step = self._steps.popleft()
            if isinstance(step, InvalidReconfigure):
                self._refuse(self._played, "reconfigure", step.cause)
            else:
                await engine.settle()
            if isinstance(step, Expect):
                observed = {**await engine.observe(), "refused": list(self._refused)}
                self._report(Check(self._played, observed, list(differences(step, observed))))
            self._played += 1
            if isinstance(step, Restart):
                return True
        return False

    def _next_commands(self) -> list[type[Any]]:
        kinds = map(type, islice(self._steps, _COMMANDS_AT_ONCE))
        return list(takewhile(_NAMES.__contains__, kinds))

    async def _execute(self, engine: "allotter.Engine", kinds: list[type[Any]]) -> None:
        """The engine copies each step, so each is given up as it is read."""
        steps: Iterable[Any] = starmap(self._steps.popleft, repeat((), len(kinds)))
        results = await engine.execute(steps, return_errors=True)
        for index in compress(count(), map(isinstance, results, repeat(allotter.Refused))):
            self._refuse(self._played + index, _NAMES[kinds[index]], str(results[index]))
        self._played += len(kinds)

    def _refuse(self, step: int, command: str, cause: str) -> None:
        self._refused.append(step)
        self._report(Refusal(step, command, cause))
