"""The earliest goes first."""

USES_SHARES = False


def key(arrival: int, shares: list[float]) -> int:
    return arrival
