"""`why` and `would_start`, held against what the scheduler then does, on random histories."""

from collections import Counter

from support.lifting import LARGE, lift, raise_quota
from support.random_work import RandomWork, seeds
from support.rig import Rig

from allotter import Rejected, commands
from allotter.engine.explaining.answers import Explanation
from allotter.engine.explaining.would_start import as_commands
from allotter.engine.queries import Why, WouldStart
from allotter.engine.validation import checked
from allotter.events import Allocated
from allotter.projections.views import node_info

SETTLE = {"settle": {}}


def settled(seed):
    work = RandomWork(seed)
    rig = Rig(work.config(), instant_stops=seed % 3 == 0)
    rig.attempt(*work.steps(30 + seed * 37 % 120), SETTLE)
    return work, rig


def copy_of(rig):
    copy = Rig(instant_stops=rig.core.instant_stops)
    copy.core.events = list(rig.events)
    copy.restart()
    copy.core.now = rig.core.now
    return copy


def why(rig, name, brief=False):
    [found] = rig.serve([Why(*name, brief=brief)])
    assert isinstance(found, Explanation), found
    return found


def blocked_task(rig, name):
    app = rig.state.apps[name[0]]
    if app.gathering:
        return next(task for task in app.placeholders() if task.status == "pending")
    return app.tasks[name[1]]


def cause_of(found):
    return found.gang.cause if found.gang else found.cause


def binding(rig, name, found):
    """The cause, and the thing that it names."""
    quota, closest = found.quota, found.nodes and found.nodes.closest
    return (
        blocked_task(rig, name).id if found.waiting else None,
        cause_of(found),
        quota and (quota.queue, quota.limit, quota.set_aside_for),
        closest and (closest.node, closest.fails),
        found.victims,
    )


def waiting(rig):
    tasks = [t for t in rig.tasks() if t.status == "pending" and not t.spec.placeholder]
    return [(task.app.id, task.id) for task in tasks]


def one_of_each_cause(rig):
    answers = {name: why(rig, name) for name in waiting(rig)}
    return {
        (found.cause, cause_of(found)): (name, found) for name, found in answers.items()
    }.values()


def test_lifting_the_cause_starts_the_task_or_changes_the_cause():
    causes, ends = Counter(), Counter()
    for seed in seeds(90):
        _, original = settled(seed)
        for name, found in one_of_each_cause(original):
            assert found.waiting and cause_of(found) != "not_settled", (seed, found)
            rig = copy_of(original)
            for _ in range(25):
                if cause_of(found) == "not_settled":
                    rig.run(SETTLE)
                    found = why(rig, name)
                    assert cause_of(found) != "not_settled", (seed, found)
                if not found.waiting:
                    break
                causes.update({found.cause, cause_of(found)})
                before = binding(rig, name, found)
                lift(rig, blocked_task(rig, name), found)
                found = why(rig, name)
                assert binding(rig, name, found) != before, (seed, found)
            ends[found.cause] += 1
    # The rest cannot be helped: say, the members of a gang that shun each other.
    assert ends["running"] > 0.8 * ends.total(), ends
    assert causes.keys() >= {
        *("max_applications", "user_limit", "group_limit", "queue_max", "never_fits", "set_aside"),
        *("no_room", "reserved", "drained", "constraints", "required_node", "gang"),
        "victims_stopping",
    }


def test_less_than_the_stated_remedy_lifts_nothing():
    tried = 0
    for seed in seeds(60):
        _, original = settled(seed)
        for name, found in one_of_each_cause(original):
            if found.quota and cause_of(found) != "set_aside":
                rig = copy_of(original)
                raise_quota(rig, blocked_task(rig, name), found, short_by=1)
                assert binding(rig, name, why(rig, name)) == binding(original, name, found), seed
                tried += 1
    assert tried > 20


def test_more_nodes_help_exactly_when_it_says_so():
    seen = Counter()
    for seed in seeds(60):
        _, original = settled(seed)
        for name, found in one_of_each_cause(original):
            rig = copy_of(original)
            task = blocked_task(rig, name)
            rules = task.spec.ask.constraints
            if rules.affinity or rules.spread or task.app.within or found.victims:
                continue  # Only a node in the right place would do.
            labels = rules.node_selector or {"rack": "new"}
            rig.run({"add_node": {"id": "new", "capacity": LARGE, "labels": labels}})
            after = why(rig, name)
            if "anti_affinity" not in {f.check for f in after.nodes.failures} if after.nodes else 1:
                assert ("there is room" in after.summary) == found.more_nodes_help, (seed, found)
                seen[found.more_nodes_help] += 1
    assert min(seen[True], seen[False]) > 20


def test_the_numbers_are_the_sums_of_the_tasks():
    checked_quotas = 0
    for seed in seeds(60):
        _, rig = settled(seed)
        for name, found in one_of_each_cause(rig):
            if not (quota := found.quota):
                continue
            held = {}
            for task in rig.tasks():
                app = task.app
                if (
                    task.allocation in ("allocated", "promised", "stopping")
                    and f"{app.path}.".startswith(f"{quota.queue}.")
                    and quota.limit in (None, f"user:{app.submission.user}", app.charged_group)
                ):
                    held.setdefault(app.id, Counter()).update(task.spec.ask.resources)
            assert quota.used == sum(held.values(), Counter()), (seed, name)
            assert all(h.allocated == held.get(h.app, {}) for h in found.holders), (seed, name)
            if quota.short_of and cause_of(found) != "never_fits":
                holding = [a for a in held.values() if a.keys() & set(quota.short_of)]
                assert found.holder_count == len(holding), (seed, name)
                checked_quotas += 1
    assert checked_quotas > 10


def test_the_counts_of_nodes_are_those_of_a_plain_scan():
    counted = 0
    for seed in seeds(60):
        _, rig = settled(seed)
        nodes = [node_info(rig.state, node) for node in rig.state.nodes.values()]
        for name, found in one_of_each_cause(rig):
            ask = blocked_task(rig, name).spec.ask
            if found.nodes and not ask.required_node:
                expected = Counter()
                for node in nodes:
                    usable = Counter(node.capacity) - Counter(node.foreign)
                    small = [("size", kind) for kind in Counter(ask.resources) - usable]
                    full = [("room", kind) for kind in Counter(ask.resources) - Counter(node.free)]
                    rules, is_drained = ask.constraints, node.state != "Active"
                    suits = rules.selects(node.labels) and rules.tolerates(node.taints)
                    expected.update(small or (full if suits and not is_drained else []))
                    expected.update([("drained", None)] * is_drained)
                said = {(f.check, f.subject): f.nodes for f in found.nodes.failures}
                assert {
                    k: n for k, n in said.items() if k[0] in ("size", "room", "drained")
                } == expected
                counted += 1
    assert counted > 50


def test_an_answer_is_the_same_from_a_fresh_copy_and_whatever_was_asked_before():
    for seed in seeds(40):
        _, rig = settled(seed)
        copy = copy_of(rig)
        for name in waiting(rig):
            copy.core.memos.inquiries.clear()
            assert why(rig, name) == why(copy, name), (seed, name)


def question(work):
    app, task = work.app("x"), work.task("x")
    fields = {k: v for k, v in (app | task).items() if k in WouldStart.__struct_fields__}
    return checked(fields | {"do": "would_start", "gang": None, "count": None})


def test_asking_writes_nothing_and_changes_no_later_decision():
    for seed in seeds(12):
        work, asker = RandomWork(seed), RandomWork(seed + 1)
        config, steps = work.config(), work.steps(120)
        quiet, asked = (Rig(config, instant_stops=seed % 2 == 0) for _ in range(2))
        quiet.attempt(*steps)
        for step in steps:
            asked.attempt(step)
            names = waiting(asked)
            for name in asker.rng.sample(names, min(3, len(names))):
                why(asked, name)
            asked.serve([question(asker), *map(Why, asked.state.apps)])
        assert asked.events == quiet.events, seed


def test_would_start_says_what_submitting_does():
    seen = Counter()
    for seed in seeds(80):
        work, rig = settled(seed)
        for number in range(6):
            query = question(work)
            [foretold] = rig.serve([query])
            results = rig.serve([*as_commands(query, f"new{number}"), commands.Settle()])
            if not isinstance(foretold, Explanation):
                continue  # It takes a rehearsal, which needs a log.
            seen[foretold.cause] += 1
            if isinstance(results[0], Rejected):
                assert foretold.cause == "rejected", seed
                continue
            found = why(rig, (f"new{number}", "task"))
            if foretold.starts:
                starts = (e for e in rig.events if type(e) is Allocated and e.app == found.app)
                assert next(starts).node == foretold.node, seed
            else:
                assert (found.summary, found.ahead) == (foretold.summary, foretold.ahead), seed
    assert seen["fits"] > 20 and seen["no_room"] > 20 and seen["rejected"]
