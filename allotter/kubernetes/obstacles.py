"""Why a pod cannot even be put to the engine."""


class Obstacle(Exception):
    """The pod stays pending, and is told the message."""

    def __init__(
        self, message: str, *, event: str = "FailedScheduling", needs_nodes: bool = False
    ) -> None:
        super().__init__(message)
        self.event = event
        # Autoscalers act on the first, so it is given only when more nodes would help.
        self.reason = "Unschedulable" if needs_nodes else "SchedulingSkipped"


def unsupported(what: str) -> Obstacle:
    return Obstacle(f"{what}, which allotter cannot check: use another scheduler for this pod")
