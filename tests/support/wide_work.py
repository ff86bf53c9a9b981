"""Seeded work on a wide tree of queues, with backlogs deep enough to fill racks and bays."""

from support.random_work import SHORT_WAITS, RandomWork


class WideWork(RandomWork):
    """It ends tasks that are running, so give each step to the rig before taking the next."""

    def __init__(self, seed, leaves=None):
        super().__init__(seed, gangs=False, constraints=seed % 4 == 0)
        rng = self.rng
        self.width = leaves or rng.choice([3, 20, 60, 150])
        self.priorities = rng.choice([[0], [0, 0, 0, 1], range(4), range(50)])
        self.marked = rng.choice([0, 0.1, 0.4])  # How often a queue has each setting.
        self.nodes = [f"n{number}" for number in range(rng.choice([2, 6, 20]))]
        self.leaves, self.apps = [], []

    def config(self):
        root = self._tree("root", self.width, self.rng.randint(1, 4))
        root |= {"submitacl": "*", "resources": {}}
        return {"partitions": [{"name": "default", "queues": [root]}]}

    def _tree(self, path, leaves, depth):
        rng, properties = self.rng, {"allotter.starvation.delay": self.rng.choice(["1s", "1m"])}
        queue = {"name": path.rpartition(".")[2], "properties": properties}
        most = {"vcore": 6 + 6 * depth}  # Never more than a parent's.
        if self.chance(self.marked):
            queue["resources"] = {"max": most}
        if self.chance(self.marked / 2):
            queue["limits"] = [{"users": ["*"], "maxresources": {"vcore": 6 + depth}}]
        for key, probability, values in (
            ("application.sort.policy", 0.4, ["fair", "fifo"]),
            ("application.sort.priority", self.marked / 2, ["disabled", "enabled"]),
            ("priority.offset", self.marked, ["-1", "1", "2"]),
            ("priority.policy", self.marked / 2, ["fence"]),
        ):
            if self.chance(probability):
                properties[key] = rng.choice(values)
        if not depth:
            self.leaves.append(path)
            return queue
        parts = leaves if depth == 1 else min(leaves, rng.randint(1, 6))
        below = (self._tree(f"{path}.q{n}", leaves // parts, depth - 1) for n in range(parts))
        return queue | {"queues": list(below)}

    def size(self):
        return {"vcore": self.rng.choice([1, 1, 2, 2, 3, 4, 6]), "memory": self.rng.randint(1, 8)}

    def _submission(self):
        """A new application with its tasks. A few have more sizes than `FEW_DEMANDS`."""
        rng, id = self.rng, f"A{len(self.apps)}"
        self.apps.append(id)
        queue = rng.choice(self.leaves[: rng.choice([2, None, None])])
        app = {"id": id, "queue": queue, "user": rng.choice("uvw")}
        return [{"submit_app": app}, *self._tasks(id, 60 if self.chance(0.04) else 2)]

    def _tasks(self, app, count):
        for _ in range(count):
            self.count += 1
            task = {"app": app, "id": f"t{self.count}", "resources": self.size()}
            task["priority"] = self.rng.choice(self.priorities)
            yield {"add_task": task | self._placement()}

    def steps(self, count, rig):
        rng = self.rng
        yield from ({"add_node": self.node(id)} for id in self.nodes)
        for _ in range(self.width + 3):
            yield from self._submission()
        for _ in range(count):
            running = [task for task in rig.tasks() if task.status == "running"]
            for task in rng.sample(running, min(len(running), rng.choice([0, 1, 1, 2, 8]))):
                verb = "requeue_task" if self.chance(0.1) else "finish_task"
                yield {verb: {"app": task.app.id, "id": task.id}}
            if self.chance(0.4):
                yield from self._submission()
            if self.chance(0.4):
                yield from self._tasks(rng.choice(self.apps), 2)
            if self.chance(0.05):
                yield {"remove_app": {"id": rng.choice(self.apps)}}
            if self.chance(0.1):
                verb = rng.choice(["drain_node", *["undrain_node"] * 3])
                yield {verb: {"id": rng.choice(self.nodes)}}
            yield {"advance": rng.choice(SHORT_WAITS[:4])} if self.chance(0.5) else {"settle": {}}
