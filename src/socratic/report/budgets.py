"""Each budget of a run, and how much of it is used."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from socratic.report.text import duration, money, tokens
from socratic.run.result import Result
from socratic.run.settings import DEFAULT_MAX_COST


class Budget(NamedTuple):
    setting: str
    used: Any  # None for the cost, where no model has a price.
    limit: float | None
    spell: Callable[[Any], str]

    def __str__(self) -> str:
        return self.spell(self.used) + (f"/{self.spell(self.limit)}" if self.limit else "")

    @property
    def doubled(self) -> str:
        """Twice the limit, or twice what was used if the run overshot it, as a flag's value."""
        doubled = 2 * max(self.limit or 0, self.used or 0)
        return f"{doubled:.2g}" if doubled < 1 else str(math.ceil(doubled))


def budgets(result: Result, settings: dict[str, Any], turns: int = 0) -> dict[str, Budget]:
    """The budgets, by the `reason` of a run that has spent one."""
    limit, usage = settings.get, result["usage"].values()
    read_and_written = sum(each["input_tokens"] + each["output_tokens"] for each in usage)
    costs = [each["cost"] for each in usage if each["cost"] is not None]
    experiments, cost = len(result["experiments"]), sum(costs) if costs else None
    return {
        "experiments": Budget("experiments", experiments, limit("experiments"), str),
        "turns": Budget("turns", turns, limit("turns"), str),
        "hours": Budget("hours", result["seconds"] / 3600, limit("hours"), _hours),
        "tokens": Budget("max_tokens", read_and_written, limit("max_tokens"), tokens),
        "cost": Budget("max_cost", cost, limit("max_cost") or DEFAULT_MAX_COST, money),
    }


def _hours(count: float) -> str:
    return duration(round(count * 3600, 1))
