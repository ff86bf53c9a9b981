"""What `allotter simulate` prints."""

import sys

from allotter.cli.terminal import complain, counted, say, say_json
from allotter.simulate import Outcome, Refusal, Scenario


class Report:
    def __init__(self, scenario: Scenario, as_json: bool) -> None:
        self._scenario, self._as_json = scenario, as_json
        self._steps = len(scenario.steps)
        self.met = self.failed = self.refused = 0

    def take(self, outcome: Outcome) -> None:
        if isinstance(outcome, Refusal):
            self.refused += 1
            cause = outcome.cause.removeprefix(f"{outcome.command}: ").replace("\n", "; ")
            complain(f"{self._scenario.place(outcome.step)}: {outcome.command} refused: {cause}")
            return
        if self._as_json:
            say_json(outcome.observed)
            sys.stdout.flush()
        for difference in outcome.differences:
            complain(f"{self._scenario.place(outcome.step)}: expect failed: {difference}")
        self.failed += bool(outcome.differences)
        self.met += not outcome.differences

    def summarise(self) -> None:
        if not self._as_json:
            expectations = counted(self.met + self.failed, "expectation")
            say(
                f"{counted(self._steps, 'step')} played, {self.refused:,} refused; "
                f"{self.met:,} of {expectations} met"
            )
