"""The synchronous core on a virtual clock, with no log: quick enough for thousands of seeds."""

from allotter.config import BUILTIN, load_config
from allotter.engine.core import Core
from allotter.engine.handlers.queues import Configure
from allotter.engine.validation import checked_steps
from allotter.errors import Error
from allotter.events.batches import seal
from allotter.projections.apply import replay
from allotter.projections.state import State


class Rig:
    def __init__(self, config=None, *, instant_stops=True, core=Core):
        self.core = core(State(), virtual=True, instant_stops=instant_stops)
        self.serve([Configure(BUILTIN if config is None else load_config(config))])

    @property
    def state(self):
        return self.core.state

    @property
    def events(self):
        return self.core.events

    def serve(self, requests):
        work = self.core.serve(requests)
        try:
            while True:
                next(work)
        except StopIteration as finished:
            return finished.value

    def attempt(self, *steps):
        """The result or the error of each step."""
        return self.serve(checked_steps(steps))

    def run(self, *steps):
        results = self.attempt(*steps)
        for result in results:
            if isinstance(result, Error):
                raise result
        return results

    def replayed(self):
        """The state that the events give, after a round trip through their encoding."""
        state = State()
        replay(state, seal(1, self.events).events())
        return state

    def restart(self):
        old = self.core
        self.core = type(old)(self.replayed(), virtual=True, instant_stops=old.instant_stops)
        self.core.events = old.events

    def tasks(self):
        return [task for app in self.state.apps.values() for task in app.tasks.values()]
