"""Ended work that has left memory, for the queries and late tasks that still name it."""

from allotter.engine.journal import Journal, WorkLookup
from allotter.errors import LogError
from allotter.projections.work import App, Task


def known_app(journal: Journal, id: str) -> App:
    """The application, in memory or not. One from the log has ended, and holds no tasks."""
    state = journal.state
    if id not in state.apps and isinstance(recalled := _recalled(journal, id, None), App):
        return recalled
    return state.app(id)


def known_task(journal: Journal, app: str, id: str) -> Task:
    state = journal.state
    owner = state.apps.get(app)
    if owner is None or id not in owner.tasks:
        owner = known_app(journal, app)
        if isinstance(recalled := _recalled(journal, app, id), Task):
            return recalled
    return owner.task(id)


def _recalled(journal: Journal, app: str, task: str | None) -> App | Task | None:
    if not journal.state.forgotten:
        return None
    memos = journal.memos
    if memos.recalled_at != journal.state.sequence or (app, task) not in memos.recalled:
        raise WorkLookup(app, task)
    if isinstance(found := memos.recalled[app, task], LogError):
        del memos.recalled[app, task]  # The next caller may find the archive back in place.
        raise found
    return found
