"""Runs `allotter history`: finds what the id names, and prints its story."""

from contextlib import suppress
from typing import Any

from msgspec import structs

from allotter import AppSummary, Queries, Story
from allotter.cli.source import open_source
from allotter.cli.terminal import format_time, say, say_json
from allotter.cli.usage_tables import format_hours
from allotter.errors import Refused, Unknown
from allotter.wording import shown


async def tell(
    log: str | None,
    socket: str | None,
    id: str,
    kind: str | None,
    no_tasks: bool,
    latest: bool,
    after: int,
    limit: int,
    every_page: bool,
    as_json: bool,
) -> None:
    async with open_source(log, socket) as source:
        subject = await _subject(source, id, kind)
        asked = {**subject, "with_tasks": not no_tasks, "limit": 10_000 if every_page else limit}
        story = await source.history(**asked, after=after, latest=latest and not every_page)
        while every_page and story.next is not None:
            more = await source.history(**asked, after=story.next)
            story.entries.extend(more.entries)
            story = structs.replace(story, next=more.next)
        # A summary reads every event of the application, so it is left out beside part of a story.
        is_whole_app = (
            list(subject) == ["app"]
            and not no_tasks
            and story.next is None
            and not story.has_earlier
        )
        summary = await source.summary(id) if is_whole_app else None
    if as_json:
        say_json({**structs.asdict(story), "summary": summary})
    else:
        _print(story, summary)


async def _subject(source: Queries, id: str, kind: str | None) -> dict[str, Any]:
    app, slash, task = id.partition("/")
    readings: dict[str, dict[str, Any]] = {"node": {"node": id}}
    readings |= {"task": {"app": app, "task": task}} if slash else {"app": {"app": id}}
    if f"{id.lower()}.".startswith("root."):
        readings["queue"] = {"queue": id}
    found = {}
    for name, subject in readings.items():
        if kind in (None, name) and all(subject.values()):
            with suppress(Unknown):
                await source.history(**subject, limit=1)
                found[name] = subject
    if len(found) > 1:
        raise Refused(f"{shown(id)} names several things; add --kind {' or '.join(found)}")
    if not found:
        raise Unknown(
            f"the log has no {kind or 'application, APP/TASK, node or queue'} {shown(id)}"
        )
    return found.popitem()[1]


def _print(story: Story, summary: AppSummary | None) -> None:
    times = [format_time(entry.at) for entry in story.entries]
    width = max(map(len, times), default=0)
    if story.has_earlier:
        say("Earlier events are left out; --all shows them.")
    for entry, time in zip(story.entries, times, strict=True):
        say(f"{entry.sequence:>6}  {time:>{width}}  {entry.text} ({entry.cause})")
    if story.next is not None:
        say(f"There is more: --after {story.next} shows the next events, and --all every one.")
    if summary is not None:
        headings = ("Used", "Lost to preemption", "Held by placeholders")
        totals = (summary.used, summary.preempted, summary.placeholders)
        for heading, by_type in zip(headings, totals, strict=True):
            for instance_type, seconds in by_type.items():
                hours = format_hours({kind: amount / 3600 for kind, amount in seconds.items()})
                say(f"{heading}{f' on {instance_type}' * (instance_type != 'UNKNOWN')}: {hours}")
