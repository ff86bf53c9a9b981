"""The errors and warnings of one configuration, and checks that several parts of it share."""

from collections.abc import Mapping

from allotter.documents import KeyPath, Problem
from allotter.errors import Refused
from allotter.resources import Amounts, format_quantity, parse_quantities


class Findings:
    def __init__(self) -> None:
        self.errors: list[Problem] = []
        self.warnings: list[Problem] = []
        self._parsed: dict[tuple[tuple[str, str], ...], Amounts] = {}  # Queues repeat quotas.

    def error(self, at: KeyPath, message: str) -> None:
        self.errors.append(Problem(at, message))

    def warn(self, at: KeyPath, message: str) -> None:
        self.warnings.append(Problem(at, message))

    def amounts(self, quantities: Mapping[str, str] | None, at: KeyPath) -> Amounts:
        """The quantities that parse. Each of the others is an error."""
        if not quantities:
            return {}
        if "cpu" in quantities and "vcore" not in quantities:
            self.warn((*at, "cpu"), "'cpu' does not count cores; did you mean 'vcore'?")
        try:
            if (key := tuple(quantities.items())) not in self._parsed:
                self._parsed[key] = parse_quantities(quantities)
            return dict(self._parsed[key])
        except Refused:
            amounts: Amounts = {}
            for name, quantity in quantities.items():
                try:
                    amounts |= parse_quantities({name: quantity})
                except Refused as error:
                    self.error((*at, name), str(error))
            return amounts

    def at_most(self, amounts: Amounts, what: str, bound: Amounts, whose: str, at: KeyPath) -> None:
        """Compare the resource types that both sides name."""
        for name, amount in amounts.items():
            if amount > bound.get(name, amount):
                over, most = format_quantity(name, amount), format_quantity(name, bound[name])
                self.error((*at, name), f"{what} {name} {over} is above {whose}, {most}")


def smallest(first: Amounts, second: Amounts) -> Amounts:
    """The lower of two ceilings in each type, where a missing type has no ceiling."""
    if not first or not second:
        return first or second
    return first | {name: min(most, first.get(name, most)) for name, most in second.items()}
