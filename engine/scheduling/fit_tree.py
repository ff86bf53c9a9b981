"""Items in order, each with a vector, and a quick search for the first whose vector is enough.

It is a B-tree whose every twig remembers the probes that nothing below it could meet. Such a miss
also answers any larger probe, and stands until an item that meets it is put there.
"""

from __future__ import annotations

from bisect import bisect_left, insort
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any, Generic, TypeVar

from allotter.projections.vectors import Kinds

Item = TypeVar("Item")
Entry = tuple[Any, Any, int, Item]
"""The two parts of the item's key, its vector, and itself."""

_HALF = 12
_MOST_MISSES = 12
_MOST_RULES = 32
_ANY_VECTOR = float("inf")


class _Twig:
    __slots__ = ("below", "ends", "misses", "parent")

    def __init__(self, parent: _Twig | None, below: list[Any], ends: list[Any] | None) -> None:
        self.parent = parent
        self.below = below  # Entries, or twigs if there are `ends`.
        self.ends = ends  # For each twig but the last: no entry in it sorts later.
        self.misses: dict[Hashable, list[int]] = {}


class FitTree(Generic[Item]):
    """Vectors may be negated, with negated probes, to find the first that is small enough."""

    def __init__(self, kinds: Kinds) -> None:
        self._kinds = kinds
        self._root = self._front = _Twig(None, [], None)
        self._homes: dict[Item, _Twig] = {}
        self.entries: dict[Item, Entry[Item]] = {}

    def put(self, entry: Entry[Item]) -> None:
        item = entry[3]
        if item in self.entries:
            self._take_out(self.entries[item], self._homes[item])
        twig = self._root
        while True:
            if twig.misses:
                self._forget_misses(twig, entry[2])
            if twig.ends is None:
                break
            twig = twig.below[bisect_left(twig.ends, entry)]
        insort(twig.below, entry)
        self.entries[item], self._homes[item] = entry, twig
        if len(twig.below) > 2 * _HALF:
            self._split(twig)

    def discard(self, item: Item) -> None:
        if item in self.entries:
            self._take_out(self.entries.pop(item), self._homes.pop(item))

    def _take_out(self, entry: Entry[Item], twig: _Twig) -> None:
        below = twig.below
        del below[0 if below[0] is entry else bisect_left(below, entry)]
        if not below:
            self._prune(twig)

    def first(
        self,
        probe: int,
        rules: Hashable = None,
        suits: Callable[[Item], bool] | None = None,
        allows: Callable[[Item], bool] | None = None,
        among: Iterable[Item] | None = None,
    ) -> Entry[Item] | None:
        """The first whose vector is at least `probe`, and that passes both tests.

        `suits` depends only on `rules` and the item, so its failures are remembered.
        `among` is a short list outside which none passes.
        """
        guards = self._kinds.guards
        if suits is None and allows is None and (front := self._front.below):
            entry: Entry[Item] = front[0]
            if entry[2] + guards - probe & guards == guards:
                return entry
        if among is None:
            found = self._search((self._root,), probe, rules, suits, allows)
        else:
            few = sorted(filter(None, map(self.entries.get, among)))
            found = self._scan(few, probe, suits, allows)
        return found if isinstance(found, tuple) else None

    def _search(
        self,
        twigs: Iterable[_Twig],
        probe: int,
        rules: Hashable,
        suits: Callable[[Item], bool] | None,
        allows: Callable[[Item], bool] | None,
    ) -> Entry[Item] | bool:
        """An entry, or else whether only `allows` stood in the way."""
        guards, was_close = self._kinds.guards, False
        raised = probe + guards
        for twig in twigs:
            for miss in twig.misses.get(rules, ()):
                if raised - miss & guards == guards:
                    break
            else:
                if twig.ends is None:
                    found = self._scan(twig.below, probe, suits, allows)
                else:
                    found = self._search(twig.below, probe, rules, suits, allows)
                if found is True:
                    was_close = True
                elif found:
                    return found
                else:
                    self._note_miss(twig, probe, rules)
        return was_close

    def _scan(
        self,
        entries: list[Entry[Item]],
        probe: int,
        suits: Callable[[Item], bool] | None,
        allows: Callable[[Item], bool] | None,
    ) -> Entry[Item] | bool:
        guards, was_close = self._kinds.guards, False
        need = guards - probe
        for entry in entries:
            if entry[2] + need & guards == guards and (suits is None or suits(entry[3])):
                if allows is None or allows(entry[3]):
                    return entry
                was_close = True
        return was_close

    def _note_miss(self, twig: _Twig, probe: int, rules: Hashable) -> None:
        if len(twig.misses) > _MOST_RULES:
            twig.misses.clear()
        guards = self._kinds.guards
        others = [m for m in twig.misses.get(rules, ()) if m + guards - probe & guards != guards]
        twig.misses[rules] = [probe, *others][:_MOST_MISSES]

    def in_order(self, backwards: bool = False, twig: _Twig | None = None) -> Iterator[Entry[Item]]:
        twig = twig or self._root
        for member in reversed(twig.below) if backwards else twig.below:
            if twig.ends is None:
                yield member
            else:
                yield from self.in_order(backwards, member)

    def _forget_misses(self, twig: _Twig, vector: int) -> None:
        guards = self._kinds.guards
        raised = vector + guards
        kept = {
            rules: [miss for miss in misses if raised - miss & guards != guards]
            for rules, misses in twig.misses.items()
        }
        twig.misses = {rules: misses for rules, misses in kept.items() if misses}

    def _split(self, twig: _Twig) -> None:
        parent = twig.parent
        if parent is None:
            parent = twig.parent = self._root = _Twig(None, [twig], [])
        later = _Twig(parent, twig.below[_HALF:], None)
        later.misses = dict(twig.misses)
        del twig.below[_HALF:]
        if twig.ends is None:
            end = (*twig.below[-1][:2], _ANY_VECTOR)
            for entry in later.below:
                self._homes[entry[3]] = later
        else:
            end, later.ends = twig.ends[_HALF - 1], twig.ends[_HALF:]
            del twig.ends[_HALF - 1 :]
            for child in later.below:
                child.parent = later
        assert parent.ends is not None
        at = parent.below.index(twig)
        parent.below.insert(at + 1, later)
        parent.ends.insert(at, end)
        if len(parent.below) > 2 * _HALF:
            self._split(parent)

    def _prune(self, twig: _Twig) -> None:
        while not twig.below and (parent := twig.parent):
            at = parent.below.index(twig)
            del parent.below[at]
            if parent.ends:
                del parent.ends[max(at - 1, 0)]
            twig = parent
        if not self._root.below:
            self._root = _Twig(None, [], None)
        while self._root.ends == []:
            self._root = self._root.below[0]
            self._root.parent = None
        self._front = self._root
        while self._front.ends is not None:
            self._front = self._front.below[0]
