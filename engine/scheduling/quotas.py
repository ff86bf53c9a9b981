"""What maxima, limits and application counts say about a task."""

from allotter.projections.cluster import Ceiling
from allotter.projections.vectors import GUARD_BIT, lanes
from allotter.projections.work import App, Task


def without_slot(app: App) -> Ceiling | None:
    """The innermost `maxapplications` that keeps the application from starting."""
    if not app.has_slot:
        for ceiling in app.ceilings:
            if 0 < ceiling.max_apps <= ceiling.slots:
                return ceiling
    return None


def short_at(task: Task) -> Ceiling | None:
    """The innermost ceiling without room for the task."""
    size, guard = task.spec.size, task.spec.guard
    for ceiling in task.app.ceilings:
        if ceiling.load + size & guard:
            return ceiling
    return None


def lacking(task: Task) -> list[Ceiling]:
    """Every ceiling without room for it, innermost first."""
    size, guard = task.spec.size, task.spec.guard
    return [ceiling for ceiling in task.app.ceilings if ceiling.load + size & guard]


def never_fits(task: Task) -> Ceiling | None:
    """A ceiling that is too low for the task, whatever else runs."""
    size, guard = task.spec.size, task.spec.guard
    for ceiling in task.app.ceilings:
        if ceiling.bias + size & guard:
            return ceiling
    return None


def excess(biased: int, guard: int) -> int:
    """By how much a usage plus a ceiling's bias is over that ceiling, in the guarded types."""
    over = biased & guard
    return (biased & lanes(over)) + (over >> GUARD_BIT)
