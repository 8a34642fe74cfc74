"""The budgets of time, tokens and money."""

import time
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from socratic.agents.run import Run
from socratic.run.deadline import raise_if_stopped
from socratic.run.result import tokens_of
from socratic.run.settings import DEFAULT_MAX_COST, DEFAULT_UNPRICED_TOKENS
from socratic.run.state import Usage

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel

REASONS = ("hours", "tokens", "cost")
_SECONDS_TO_CHECK = 20  # For the calls of `predict` that follow a refit.
# What is held back for the closing review: this many calls of the present size, and these seconds.
_CLOSING_CALLS, _CLOSING_SECONDS = 6, 600
_LONGEST_GAP = 1.0  # Seconds between steps. After a longer gap the run was waiting or stopped.


class BudgetSpent(Exception):
    """The next model call would not fit. The argument is the result's `reason`."""


class Budget:
    def __init__(self, run: Run, state: Mapping[str, Any]) -> None:
        self._run, self._experiments = run, state.get("experiments", [])
        self._is_closing = bool(state.get("closing"))
        self._began: float = time.monotonic() - state.get("seconds", 0.0)
        self.usage: dict[str, Usage] = dict(state.get("usage", {}))
        if 0 < (gap := time.time() - state.get("clock", 0)) < _LONGEST_GAP:
            self.charge(gap)

    @property
    def seconds(self) -> float:
        """The run's running time."""
        return time.monotonic() - self._began

    @property
    def tokens(self) -> int:
        return tokens_of(self.usage.values())

    @property
    def cost(self) -> float:
        return sum(each["cost"] or 0 for each in self.usage.values())

    def calls(self, role: str) -> int:
        return self.usage[role]["calls"] if role in self.usage else 0

    def charge(self, seconds: float) -> None:
        """Count time that passed before this step: since the last, or in a try that was killed."""
        self._began -= seconds

    def baseline_seconds(self) -> float:
        """What the baseline's fits have taken so far."""
        path = self._run.folder.baseline_seconds
        return float(path.read_text()) if self._run.settings.baseline and path.exists() else 0.0

    def seconds_left(self, *, reserve: bool = True) -> float:
        """What remains of `--hours`, less the time for the closing review and the delivery."""
        run, total = self._run, self._run.settings.hours * 3600
        best = run.best(self._experiments) if reserve else None
        if best and run.task.labelled:
            # An ensemble's other members each need a refit too.
            others = min(len(self._experiments) - 1, 4) if run.settings.ensemble else 0
            for_ensemble = min(2 * others * best["duration"], total / 20)
            total -= min(2 * best["duration"] + _SECONDS_TO_CHECK + for_ensemble, total / 4)
        elif best:
            total -= min(run.task.closing_seconds, total / 4)
        if reserve:  # The baseline may need a fit on fewer columns, and a refit.
            total -= min(2 * self.baseline_seconds(), run.settings.hours * 3600 / 10)
        if reserve and self._holds_back:
            total -= min(_CLOSING_SECONDS, run.settings.hours * 3600 / 10)
        return total - self.seconds

    def require(self, role: str, model: "BaseChatModel", characters: int) -> None:
        """Raise `BudgetSpent` before a call whose prompt of this size would break a budget."""
        from socratic.models import prices  # It imports LangChain, which a worker does not need.

        raise_if_stopped()
        settings, tokens = self._run.settings, characters // 4
        if self.seconds_left() <= 0:
            raise BudgetSpent("hours")
        if settings.max_tokens and not self._fits(tokens, self.tokens, settings.max_tokens):
            raise BudgetSpent("tokens")
        expected = prices.cost(model, tokens, 0)
        has_no_limit = expected is None and not settings.max_tokens
        if has_no_limit and not self._fits(
            tokens, self._unpriced_tokens(role), DEFAULT_UNPRICED_TOKENS
        ):
            raise BudgetSpent("tokens")
        if not self._fits(expected or 0, self.cost, settings.max_cost or DEFAULT_MAX_COST):
            raise BudgetSpent("cost")

    @property
    def _holds_back(self) -> bool:
        """Whether a closing review is still to come, of something that could be delivered."""
        is_due = self._run.settings.closing_review and not self._is_closing
        return is_due and bool(self._run.best(self._experiments) or self.baseline_seconds())

    def _fits(self, call: float, spent: float, limit: float) -> bool:
        """Whether a call stays within a limit of tokens or money, less what is held back."""
        if self._holds_back:
            usual = spent / max(sum(each["calls"] for each in self.usage.values()), 1)
            limit -= min(_CLOSING_CALLS * max(call, usual), limit / 4)
        return spent + call < limit

    def _unpriced_tokens(self, role: str) -> int:
        """The tokens of all roles without a price. `role` is one, even if it once had a price."""
        return tokens_of(
            each for name, each in self.usage.items() if name == role or each["cost"] is None
        )
