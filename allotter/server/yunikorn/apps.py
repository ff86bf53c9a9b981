"""Applications, with their requests and allocations."""

import allotter
from allotter.resources import Amounts
from allotter.server.yunikorn.shapes import NO_PRIORITY, Entry, filled

ACTIVE = ("New", "Accepted", "Running", "Completing", "Failing")
STATES = {"active": ACTIVE, "rejected": ("Rejected",), "completed": ("Completed", "Failed")}

_NEVER_STARTED = -62_135_596_800_000  # Go's zero time, in milliseconds.


def allocation_entry(task: allotter.TaskInfo) -> Entry:
    entry = _task_entry(task) | {"allocationTime": task.since, "nodeId": task.node}
    return entry | filled(
        allocationDelay=task.since - task.added_at,
        placeholderUsed=task.replaced_placeholder,
        preempted=task.allocation == "stopping",
    )


def _task_entry(task: allotter.TaskInfo) -> Entry:
    return {
        "allocationKey": task.id,
        "requestTime": task.added_at,
        "resource": task.resources,
        "priority": str(task.priority),
        "applicationId": task.app,
        **filled(
            allocationTags=task.tags, placeholder=task.placeholder, taskGroupName=task.task_group
        ),
    }


def wait_entry(why: allotter.Explanation, now: int) -> Entry:
    """YuniKorn logs nothing for an application that has no slot, and tries none over a limit."""
    if not why.waiting or why.cause == "max_applications":
        return {}
    log = [{"message": why.summary, "lastOccurrence": now, "count": 1}]
    was_tried = why.cause not in ("user_limit", "group_limit")
    return filled(allocationLog=log, schedulingAttempted=was_tried)


class Work:
    """An application's live tasks, taken in one by one."""

    def __init__(self) -> None:
        self.requests: list[Entry] = []
        self.allocations: list[Entry] = []
        self.reservations: list[str] = []
        self.used: Amounts = {}
        self.pending: Amounts = {}
        self.top_priority = NO_PRIORITY

    def add(self, task: allotter.TaskInfo, wait: Entry) -> None:
        """`wait` has more fields for a pending task."""
        if task.status == "running":
            self.allocations.append(allocation_entry(task))
            if not task.placeholder:
                _add(self.used, task.resources)
            return
        self.requests.append(_task_entry(task) | wait)
        _add(self.pending, task.resources)
        self.top_priority = max(self.top_priority, task.priority)
        if task.allocation == "reserved":
            self.reservations.append(task.id)


def _add(total: Amounts, more: Amounts) -> None:
    for kind, amount in more.items():
        total[kind] = total.get(kind, 0) + amount


def app_entry(app: allotter.AppInfo, partition: str, work: Work, history: Entry | None) -> Entry:
    started = next((at for at, state in app.moves if state == "Running"), None)
    is_active = app.state in ACTIVE
    return {
        "applicationID": app.id,
        "partition": partition,
        "queueName": app.queue or "",
        "submissionTime": app.submitted_at,
        "startTime": _NEVER_STARTED if started is None else started // 10**6,
        **({} if history is None else {"resourceHistory": history}),
        **({} if is_active else {"finishedTime": app.since}),
        **filled(
            applicationState=app.state,
            user=app.user,
            groups=app.groups,
            usedResource=work.used,
            maxUsedResource=app.peak,
            pendingResource=work.pending,
            requests=work.requests,
            allocations=work.allocations,
            rejectedMessage=app.state == "Rejected" and app.reason,
            stateLog=[{"time": at, "applicationState": state} for at, state in app.moves],
            placeholderData=[
                filled(
                    taskGroupName=group.name,
                    count=group.members,
                    minResource=group.resources,
                    replaced=group.replaced,
                    timedout=max(0, group.members - group.placeholders - group.replaced),
                )
                for group in app.task_groups
            ],
            hasReserved=bool(work.reservations),
            reservations=work.reservations,
            maxRequestPriority=work.top_priority,
        ),
    }


def history_entry(app: allotter.AppInfo, summary: allotter.AppSummary) -> Entry:
    """YuniKorn also lists a placeholder that was replaced within a second, with zeros."""
    zeros = {name: 0 for group in app.task_groups if group.replaced for name in group.resources}
    books = filled(
        resourceUsage=summary.used,
        preemptedResource=summary.preempted,
        placeholderResource=summary.placeholders or filled(UNKNOWN=zeros),
    )
    return {
        heading: {kind: {name: int(n) for name, n in bill.items()} for kind, bill in book.items()}
        for heading, book in books.items()
    }
