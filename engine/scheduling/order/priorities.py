"""The priorities that wait in an application or a queue, of which only the highest is needed."""

from collections import Counter
from heapq import heapify, heappop, heappush


class Priorities:
    __slots__ = ("_gone", "_heap", "count", "have_differed", "highest")

    def __init__(self) -> None:
        self.count = self.highest = 0  # Without any, `highest` means nothing.
        self.have_differed = False
        self._heap: list[int] = []  # Negated.
        self._gone: Counter[int] | None = None  # Removed, but not yet from the heap.

    def add(self, priority: int) -> None:
        if self.count and priority != self.highest:
            self.have_differed = True
        self.count += 1
        heappush(self._heap, -priority)
        self.highest = -self._heap[0]

    def remove(self, priority: int) -> None:
        self.count -= 1
        heap, gone = self._heap, self._gone
        if priority == self.highest:
            heappop(heap)
            while gone and heap[0] in gone:
                gone[top := heappop(heap)] -= 1
                if not gone[top]:
                    del gone[top]
            self.highest = -heap[0] if heap else 0
            return
        gone = self._gone = gone or Counter()
        gone[-priority] += 1
        if len(heap) > 2 * self.count + 64:
            self._heap, self._gone = list((Counter(heap) - gone).elements()), None
            heapify(self._heap)
