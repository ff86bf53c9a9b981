"""Affinity, anti-affinity and spread: counts of matching tasks, kept as tasks come and go."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import reduce
from typing import Literal

import msgspec
from msgspec import structs

from allotter.events.constraints import Affinity, Constraints, Selector, Spread
from allotter.projections.cluster import Node, Partition
from allotter.projections.work import Foreign, Spec, Task

Test = Callable[[Node], bool]
Pair = tuple[str, str] | None
"""A label that every match must have, by which tallies are filed. None if there is none."""

_MOST_TALLIES = 10_000
_fingerprint = msgspec.msgpack.Encoder().encode


@dataclass(slots=True)
class _Tally:
    selector: Selector
    key: str
    nodes: Test | None = None  # Those that count, if not all.
    counts: Counter[str] = field(default_factory=Counter)  # By value of the key; none is zero.
    total: int = 0
    filed_under: Pair = None

    def add(self, node: Node, step: int) -> None:
        if self.key in node.labels and (self.nodes is None or self.nodes(node)):
            domain = node.labels[self.key]
            self.counts[domain] += step
            self.total += step
            if not self.counts[domain]:
                del self.counts[domain]


class _Tallies(dict[bytes, _Tally]):
    """By name. Each is also filed under its rarest label, so that a task meets few in vain."""

    def __init__(self) -> None:
        self._files: dict[Pair, dict[bytes, _Tally]] = {}

    def file(self, name: bytes, tally: _Tally) -> None:
        pairs = tally.selector.match_labels.items()
        tally.filed_under = min(pairs, key=lambda p: len(self._files.get(p, ())), default=None)
        self[name] = self._files.setdefault(tally.filed_under, {})[name] = tally

    def drop(self, name: bytes) -> None:
        pair = self.pop(name).filed_under
        del self._files[pair][name]
        if not self._files[pair]:
            del self._files[pair]

    def matching(self, labels: dict[str, str]) -> Iterator[_Tally]:
        pairs: list[Pair] = [None, *labels.items()]
        for pair in pairs:
            if pair in self._files:
                yield from (t for t in self._files[pair].values() if t.selector.matches(labels))


_Bound = tuple[_Tally, int, float]  # With the least and the most that a domain may count.
Term = Literal["affinity", "anti_affinity", "spread"]


class Topology:
    def __init__(self, partition: Partition) -> None:
        self._partition = partition
        self._placed: dict[Task | Foreign, Node] = {}  # Those with labels or terms.
        self._by_label: dict[Pair, dict[Task | Foreign, Node]] = {}
        self._tallies = _Tallies()
        self.repellers = _Tallies()  # Anti-affinity of what is placed.
        self._domains: dict[bytes, int] = {}  # How many a spread has, whatever it selects.
        self._nodes_changed = False
        self.is_consulted = False  # Whether it has ever narrowed a task's choice.
        # Tasks without labels are tracked only once a selector that matches them is in use.
        self.tracks_all = False

    def note_node_change(self) -> None:
        self._nodes_changed |= bool(self._tallies or self._placed)

    def count(self, occupant: Task | Foreign, node: Node, step: int) -> None:
        ask = occupant.spec.ask
        if step > 0:
            self._placed[occupant] = node
        elif self._placed.pop(occupant, None) is None:
            return
        for pair in ask.labels.items():
            if step > 0:
                self._by_label.setdefault(pair, {})[occupant] = node
            else:
                del self._by_label[pair][occupant]
                if not self._by_label[pair]:
                    del self._by_label[pair]
        if not self._nodes_changed:
            for tally in self._tallies.matching(ask.labels):
                tally.add(node, step)
            self._count_repulsion(occupant, node, step)

    def _count_repulsion(self, occupant: Task | Foreign, node: Node, step: int) -> None:
        for term in occupant.spec.ask.constraints.anti_affinity:
            name = _fingerprint(term)
            if name not in self.repellers:
                self.repellers.file(name, _Tally(term.selector, term.topology_key))
            self.repellers[name].add(node, step)
            if not self.repellers[name].total:
                self.repellers.drop(name)

    def concerns(self, spec: Spec) -> bool:
        return spec.social or bool(self.repellers) or self._nodes_changed

    def narrows(self, spec: Spec) -> bool:
        return self.concerns(spec) and self.test(spec) is not None

    def test(self, spec: Spec) -> Test | None:
        """Which nodes the tasks placed so far leave open to this one."""
        shunned, sought, spreads = self._terms(spec)
        if not (shunned or sought or spreads):
            return None
        self.is_consulted = True
        return _passing(shunned, [*sought, *spreads])

    def _terms(self, spec: Spec) -> tuple[list[_Tally], list[_Bound], list[_Bound]]:
        if self._nodes_changed or len(self._tallies) > _MOST_TALLIES:
            self._recount()
        labels, rules = spec.ask.labels, spec.ask.constraints
        shunned = [*self.repellers.matching(labels), *map(self._tally, rules.anti_affinity)]
        sought = self._sought(rules.affinity, labels)
        spreads = [self._spread(term, rules, labels) for term in rules.spread]
        return shunned, sought, spreads

    def tests_by_term(self, spec: Spec) -> list[tuple[Term, str, Test]]:
        """`test`, taken apart: each term's kind, its topology key, and the nodes that pass it."""
        shunned, sought, spreads = self._terms(spec)
        return [
            *(("anti_affinity", tally.key, _passing([tally], [])) for tally in shunned),
            *(("affinity", bound[0].key, _passing([], [bound])) for bound in sought),
            *(("spread", bound[0].key, _passing([], [bound])) for bound in spreads),
        ]

    def _sought(
        self, terms: tuple[Affinity, ...], labels: dict[str, str]
    ) -> list[tuple[_Tally, int, float]]:
        """As in Kubernetes, one task must match every term. The first of its kind goes anywhere."""
        if not terms:
            return []
        wanted = reduce(Selector.both, (term.selector for term in terms))
        tallies = [self._tally(Affinity(wanted, term.topology_key)) for term in terms]
        is_first = not any(tally.total for tally in tallies) and wanted.matches(labels)
        return [(tally, 0 if is_first else 1, float("inf")) for tally in tallies]

    def _spread(
        self, term: Spread, rules: Constraints, labels: dict[str, str]
    ) -> tuple[_Tally, int, float]:
        keys = [other.topology_key for other in rules.spread]

        def counts_on(node: Node) -> bool:
            return (
                all(key in node.labels for key in keys)
                and (not term.honor_node_affinity or rules.selects(node.labels))
                and (not term.honor_taints or rules.tolerates(node.taints))
                and (not term.among or any(scope.matches(node.labels) for scope in term.among))
            )

        scope = (keys, rules.node_selector, rules.node_affinity, rules.tolerations)
        tally = self._tally(term, counts_on, scope)
        name = _fingerprint((structs.replace(term, selector=Selector()), scope))
        if name not in self._domains:
            nodes = filter(counts_on, self._partition.nodes.values())
            self._domains[name] = len({node.labels[term.topology_key] for node in nodes})
        is_everywhere = len(tally.counts) == self._domains[name] >= term.min_domains
        emptiest = min(tally.counts.values(), default=0) if is_everywhere else 0
        return tally, 0, emptiest + term.max_skew - term.selector.matches(labels)

    def _tally(
        self, term: Affinity | Spread, nodes: Test | None = None, scope: object = None
    ) -> _Tally:
        selector, name = term.selector, _fingerprint((term, scope))
        if name not in self._tallies:
            tally = _Tally(selector, term.topology_key, nodes)
            for occupant, node in self._candidates(selector):
                if selector.matches(occupant.spec.ask.labels):
                    tally.add(node, 1)
            self._tallies.file(name, tally)
        return self._tallies[name]

    def _candidates(self, selector: Selector) -> Iterable[tuple[Task | Foreign, Node]]:
        if selector.match_labels:
            having = (self._by_label.get(pair, {}) for pair in selector.match_labels.items())
            return min(having, key=len).items()
        if not self.tracks_all and selector.matches({}):
            self.tracks_all = True
            for node in self._partition.nodes.values():
                self._placed |= dict.fromkeys(node.occupants, node)
        return self._placed.items()

    def _recount(self) -> None:
        self._tallies, self.repellers, self._nodes_changed = _Tallies(), _Tallies(), False
        self._domains.clear()
        for occupant, node in self._placed.items():
            self._count_repulsion(occupant, node, 1)


def _passing(shunned: list[_Tally], bounds: list[_Bound]) -> Test:
    def allows(node: Node) -> bool:
        values = node.labels
        for tally in shunned:
            if tally.key in values and tally.counts[values[tally.key]]:
                return False
        for tally, least, most in bounds:
            if tally.key not in values or not least <= tally.counts[values[tally.key]] <= most:
                return False
        return True

    return allows
