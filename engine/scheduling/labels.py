"""The active nodes by the value of a label, for tasks that may use only a few."""

from collections.abc import Collection, Iterator, Sequence

from allotter.events.constraints import Constraints
from allotter.projections.cluster import Node, Partition
from allotter.projections.work import Task

Domains = dict[str, dict[Node, None]]

FEW_NODES = 24  # So many are quicker to look at one by one than to find among the rest.
_MOST_LABELS = 256


class NodesByLabel:
    def __init__(self, partition: Partition) -> None:
        self._partition = partition
        self._indexes: dict[str, tuple[Domains, dict[Node, str]]] = {}  # Of the labels in use.

    def note_change(self, node: Node) -> None:
        for label in self._indexes:
            self._file(label, node)

    def domains(self, label: str) -> Domains:
        if label not in self._indexes:
            if len(self._indexes) >= _MOST_LABELS:
                self._indexes.clear()
            self._indexes[label] = ({}, {})
            for node in self._partition.nodes.values():
                self._file(label, node)
        return self._indexes[label][0]

    def few_for(self, task: Task) -> Collection[Node] | None:
        """A short list that holds every node that the task may use, if there is such a list."""
        if (domain := task.app.domain) and (few := self._few_with(domain[0], domain[1:])):
            return few
        return self.few_that_suit(task.spec.ask.constraints)

    def few_that_suit(self, rules: Constraints) -> Collection[Node] | None:
        for label, values in _wanted(rules):
            if (few := self._few_with(label, values)) is not None:
                return few
        return None

    def rare_label(self, rules: Constraints) -> tuple[tuple[str, str], Collection[Node]] | None:
        """A label and value that every node that suits has, with the few nodes that have it."""
        for label, values in _wanted(rules):
            if len(values) == 1 and (few := self._few_with(label, values)) is not None:
                return (label, values[0]), few
        return None

    def _few_with(self, label: str, values: Sequence[str]) -> Collection[Node] | None:
        if len(values) > FEW_NODES:
            return None
        domains = self.domains(label)
        having = [domains[value] for value in values if value in domains]
        return None if sum(map(len, having)) > FEW_NODES else set[Node]().union(*having)

    def _file(self, label: str, node: Node) -> None:
        domains, values = self._indexes[label]
        if (old := values.pop(node, None)) is not None:
            del domains[old][node]
            if not domains[old]:
                del domains[old]
        if node.state == "Active" and label in node.labels:
            value = values[node] = node.labels[label]
            domains.setdefault(value, {})[node] = None


def _wanted(rules: Constraints) -> Iterator[tuple[str, Sequence[str]]]:
    """Labels that a node must have, each with the values that will do."""
    yield from ((label, (value,)) for label, value in rules.node_selector.items())
    if len(rules.node_affinity) == 1:
        [term] = rules.node_affinity
        yield from ((label, (value,)) for label, value in term.match_labels.items())
        yield from ((e.key, e.values) for e in term.match_expressions if e.operator == "In")
