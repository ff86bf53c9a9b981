"""Keeps the engine a mirror of the cluster. Kubernetes is the truth about pods and nodes."""

import asyncio
from contextlib import suppress

import anyio.lowlevel

from allotter import AppInfo, Engine, Error, Rejected, Unknown
from allotter.commands import AddTask, Command, RemoveApp, RemoveNode, SetQuota, SubmitApp
from allotter.kubernetes import applications
from allotter.kubernetes.cluster import Cluster
from allotter.kubernetes.node_mirror import NodeMirror
from allotter.kubernetes.objects import Pod
from allotter.kubernetes.obstacles import Obstacle
from allotter.kubernetes.pod_mirror import Plan, PodMirror, Telling
from allotter.kubernetes.reports import Reports
from allotter.kubernetes.roster import Entry, Roster
from allotter.kubernetes.settings import Settings
from allotter.kubernetes.translation import Translator
from allotter.kubernetes.volumes import claim_keys, take_changed_claims
from allotter.logs import logger

_PODS_BETWEEN_PAUSES = 200
_ACTIVE = ("New", "Accepted", "Running")
LIVE = (*_ACTIVE, "Completing", "Failing")


class Mirror:
    """The only sender of commands that add, end or requeue tasks, so they cannot race."""

    def __init__(
        self, engine: Engine, cluster: Cluster, roster: Roster, reports: Reports, settings: Settings
    ) -> None:
        self._engine, self._cluster, self._roster, self._reports = engine, cluster, roster, reports
        self.translator = Translator(cluster, settings.trust_user_annotation)
        self.nodes = NodeMirror(cluster, self.translator)
        self._pods = PodMirror(roster, self.nodes, self.translator, settings.scheduler_name)
        self.requoted: set[str] = set()  # Namespaces whose queues may have an old quota.
        self._daemon_sets: set[str] = set()
        self.has_loose_ends = False  # A task was refused, and is yet to be told in another way.

    async def run(self) -> None:
        while True:
            await self._cluster.changed.wait()
            await self.reconcile()

    def retry_refused(self) -> None:
        for entry in self._roster.entries.values():
            if entry.refused is not None:
                entry.refused = None
                self._roster.touch(entry)

    async def reconcile(self) -> None:
        """Bring all that has changed to the engine, in one call."""
        cluster, plan = self._cluster, Plan()
        cluster.changed.clear()
        self.has_loose_ends = False
        type_count = len(cluster.resource_types)
        node_commands, came_or_went = self.nodes.plan()
        self._note_surroundings(came_or_went, len(cluster.resource_types) > type_count)
        for number, uid in enumerate(cluster.pods.take_changes(), 1):
            self._plan_pod(plan, uid)
            if not number % _PODS_BETWEEN_PAUSES:
                await anyio.lowlevel.checkpoint()
        additions = [c for c in node_commands if not isinstance(c, RemoveNode)]
        removals = [c for c in node_commands if isinstance(c, RemoveNode)]
        first = [*additions, *plan.before, *await self._admissions(plan)]
        last = [*plan.after, *removals, *await self._quotas()]
        commands = [*first, *(telling.command for telling in plan.tellings), *last]
        results = await self._engine.execute(commands, return_errors=True) if commands else []
        rejections: dict[str, Error] = {}
        tellings = iter(plan.tellings)
        for command, result in zip(commands, results, strict=True):
            error = result if isinstance(result, Error) else None
            if isinstance(command, AddTask):
                telling = next(tellings)
                if error is not None:
                    await self._take_refusal(telling, rejections.get(command.app, error))
                elif command.app in rejections:  # It has joined an earlier run under that id.
                    await self._take_refusal(telling, rejections[command.app])
                    await self._engine.finish_task(command.app, command.id)
            elif error and isinstance(command, SubmitApp):
                rejections[command.id] = error
            elif error and not isinstance(error, Unknown) and not isinstance(command, SetQuota):
                logger.error("The engine refused a change in the cluster: {}", error)
        await self._remove_abandoned()

    def _note_surroundings(self, came_or_went: set[str], has_new_types: bool) -> None:
        """Mark the pods that other changes bear on."""
        cluster, known = self._cluster, self.translator.namespaces
        changed = set()
        for name in cluster.namespaces.take_changes():
            old = known.get(name)
            self.translator.read_namespace(name)
            if (new := known.get(name)) != old:
                changed.add(name)
                if new and new.quota != (old.quota if old else applications.Quota()):
                    self.requoted.add(name)
        classes = cluster.priority_classes.take_changes()
        claims = take_changed_claims(cluster)
        owners = set[str]()  # That came or went. Their status changes often, and matters to no pod.
        if cluster.daemon_sets.take_changes():
            owners = self._daemon_sets ^ cluster.daemon_sets.objects.keys()
            self._daemon_sets ^= owners

        def is_concerned(pod: Pod) -> bool:
            return (
                has_new_types
                or pod.spec.node_name in came_or_went
                or pod.metadata.namespace in changed
                or pod.spec.priority_class_name in classes
                or pod.daemon_set in owners
                or (not pod.spec.node_name and not claims.isdisjoint(claim_keys(pod)))
            )

        if has_new_types or came_or_went or changed or classes or claims or owners:
            for entry in self._roster.entries.values():
                if is_concerned(entry.pod):
                    self._roster.touch(entry)
                    if entry.decision and entry.decision.has_news:
                        entry.decision.has_news.set()

    def _plan_pod(self, plan: Plan, uid: str) -> None:
        pod, entries = self._cluster.pods.get(uid), self._roster.entries
        entry = entries.get(uid)
        if pod is None:
            if entry is not None:
                self._pods.drop(plan, entry, "its pod has ended")
                self._reports.forget(entries.pop(uid))
            return
        if entry is None:
            entry = entries[uid] = Entry(pod)
        entry.pod = pod
        self._pods.plan(plan, entry)
        if self._pods.is_waiting(entry):
            self._reports.follow(entry)
        else:
            self._reports.forget(entry)

    async def _app(self, id: str) -> AppInfo | None:
        with suppress(Unknown):
            return await self._engine.app(id)
        return None

    async def _admissions(self, plan: Plan) -> list[Command]:
        """An application that lingers after its last pod is joined, unless this is other work."""
        commands: list[Command] = []
        lingering = await asyncio.gather(*map(self._app, plan.newcomers))
        for wanted, known in zip(plan.newcomers.values(), lingering, strict=True):
            if known is not None and known.state in LIVE:
                if not applications.is_other_work(wanted, known):
                    continue
                commands.append(RemoveApp(known.id))
            commands.append(wanted)
        return commands

    async def _quotas(self) -> list[Command]:
        """A new application brings its namespace's quota along. This is for those that exist."""
        namespaces, self.requoted = self.requoted & self.translator.namespaces.keys(), set()
        if not namespaces:
            return []
        queues = {
            app.queue: app.tags["namespace"]
            for app in await self._engine.apps()
            if app.state in LIVE and app.queue and app.tags.get("namespace") in namespaces
        }
        known = self.translator.namespaces
        return [SetQuota(queue, *known[name].quota) for queue, name in queues.items()]

    async def _take_refusal(self, telling: Telling, error: Error) -> None:
        entry, command = telling.entry, telling.command
        if entry.task != (command.app, command.id):
            return
        self._roster.touch(entry)
        self.has_loose_ends |= command.node is not None or not telling.is_new
        if not telling.is_new:
            entry.needs_new_task = True
            return
        self._roster.detach(entry)
        if command.node is not None:
            entry.refusals += 1
            return
        app = None if isinstance(error, Rejected) else await self._app(command.app)
        if app is not None and app.state in ("Failing", "Failed"):
            self._reports.fail(entry, app.id, app.reason)
        else:
            event = "ApplicationRejected" if isinstance(error, Rejected) else "TaskRejected"
            entry.obstacle, entry.refused = Obstacle(str(error), event=event), telling.wish

    async def _remove_abandoned(self) -> None:
        """A gang whose pods are all gone would hold its room, or wait for it, for nobody."""
        emptied, self._roster.emptied = self._roster.emptied, {}
        apps = await asyncio.gather(*map(self._app, emptied.keys() - self._roster.members.keys()))
        if removals := [RemoveApp(app.id) for app in apps if app and app.state in _ACTIVE]:
            await self._engine.execute(removals, return_errors=True)
