"""Whether an edit is a gain beyond noise. Pure: the caller says how each side is measured.

Both sides are measured in turn, so that a machine that slows down slows both. Their scores are
compared by Student's t, on logarithms where noise grows with the score, as with most times.
"""

import math
from collections.abc import Callable
from statistics import fmean, geometric_mean
from typing import NamedTuple

from socratic.run.state import Comparison

REPEATS = 6
RUNS_TO_FIND_NOISE = 3
RUNS_TO_CONFIRM = 2  # Of a score that has never varied.
_PAIRS_BEFORE_GIVING_UP = 3
_SURE_TO_KEEP = 0.99  # One-sided. Stricter than at the end, since a run tries many edits.
_SURE_AT_THE_END = 0.975

Measure = Callable[[], float]


class Rule(NamedTuple):
    maximize: bool
    repeats: int = REPEATS
    has_time: Callable[[], bool] = lambda: True  # For more than two measurements of each side.

    def step(self, incumbent: Measure, candidate: Measure, exact: float | None) -> Comparison:
        """Judge an edit. `exact` is the incumbent's score, if that has never varied."""
        if exact is not None:
            scores = [candidate()]
            if self._gain(exact, scores[0]) > 0 and self.repeats > 1:
                scores += [candidate() for _ in range(RUNS_TO_CONFIRM - 1)]
            if is_steady(scores):
                return self._compare([exact] * len(scores), scores, _SURE_TO_KEEP)

        def is_behind(old: list[float], new: list[float]) -> bool:
            behind = self._gain(fmean(old), fmean(new)) <= 0
            return behind and len(new) >= _PAIRS_BEFORE_GIVING_UP

        return self._compare(*self._in_turn(incumbent, candidate, is_behind), _SURE_TO_KEEP)

    def final(self, baseline: Measure, winner: Measure, *, exact: bool) -> Comparison:
        """Judge the winner on fresh scores, as those that chose it lean its way."""

        def is_settled(old: list[float], new: list[float]) -> bool:
            return exact and is_steady(old) and is_steady(new)

        return self._compare(*self._in_turn(baseline, winner, is_settled), _SURE_AT_THE_END)

    def _in_turn(
        self, first: Measure, second: Measure, enough: Callable[[list[float], list[float]], bool]
    ) -> tuple[list[float], list[float]]:
        old: list[float] = []
        new: list[float] = []
        for pair in range(self.repeats):
            if pair >= RUNS_TO_CONFIRM and (enough(old, new) or not self.has_time()):
                break
            turn = [(old, first), (new, second)]
            for scores, measure in reversed(turn) if pair % 2 else turn:
                scores.append(measure())
        return old, new

    def _compare(self, old: list[float], new: list[float], sure: float) -> Comparison:
        before, after, interval = old[0], new[0], None
        least = self._gain(before, after)
        if not (is_steady(old) and is_steady(new)):
            from scipy.special import stdtrit

            undo: Callable[[float], float] = float
            if _noise_grows_with_score(old, new):
                old, new, undo = _logarithms(old), _logarithms(new), math.exp
            before, after = undo(fmean(old)), undo(fmean(new))
            error = math.sqrt((_variance(old) + _variance(new)) / len(new))

            def gains(sure: float) -> list[float]:
                half = float(stdtrit(2 * len(new) - 2, sure)) * error
                return sorted(self._gain(before, undo(fmean(new) + side)) for side in (-half, half))

            interval, least = gains(_SURE_AT_THE_END), gains(sure)[0]
        return {
            "before": before,
            "after": after,
            "gain": self._gain(before, after),
            "interval": interval,
            "repeats": len(new),
            "wins": least > 0,
        }

    def _gain(self, before: float, after: float) -> float:
        return after - before if self.maximize else before - after


def unchanged(score: float) -> Comparison:
    """The comparison of some code with itself, which takes no measurement."""
    return Comparison(before=score, after=score, gain=0.0, interval=None, repeats=0, wins=False)


def is_loss(comparison: Comparison) -> bool:
    """Whether the new side is worse beyond noise."""
    return max(comparison["interval"] or [comparison["gain"]]) < 0


def mean_and_interval(scores: list[float]) -> tuple[float, list[float]]:
    """The mean of several scores of the same code, and its 95% interval."""
    from scipy.special import stdtrit

    error = math.sqrt(_variance(scores) / len(scores))
    half = float(stdtrit(len(scores) - 1, _SURE_AT_THE_END)) * error
    return fmean(scores), [fmean(scores) - half, fmean(scores) + half]


def is_steady(scores: list[float]) -> bool:
    return len(set(scores)) == 1


def _noise_grows_with_score(old: list[float], new: list[float]) -> bool:
    """Whether the scores are likelier as log-normal than as normal: Box and Cox's criterion."""
    if min(*old, *new) <= 0:
        return False
    spread = _variance(_logarithms(old)) + _variance(_logarithms(new))
    return spread * geometric_mean(old + new) ** 2 < _variance(old) + _variance(new)


def _logarithms(scores: list[float]) -> list[float]:
    return list(map(math.log, scores))


def _variance(scores: list[float]) -> float:
    """Many times faster than `statistics.variance`, which works in fractions."""
    return math.dist(scores, [fmean(scores)] * len(scores)) ** 2 / (len(scores) - 1)
