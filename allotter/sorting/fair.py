"""The one that holds the least goes first, by its dominant resource."""

USES_SHARES = True


def key(arrival: int, shares: list[float]) -> list[float]:
    return shares
