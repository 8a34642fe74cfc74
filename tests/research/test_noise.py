"""The rule that keeps an edit, in seeded simulations of whole runs."""

import random
from functools import partial

import pytest

from socratic.experiments.scorers.noise import RUNS_TO_FIND_NOISE, Rule, is_steady

RUNS = 500
NOISES = {  # Each has a standard deviation near 1.
    "normal": lambda draw: draw.gauss(0, 1),
    "skewed, as times are": lambda draw: draw.expovariate(1),
    "coarse": lambda draw: round(draw.gauss(0, 1) / 2) * 2 * 0.87,
}


def gives_patch(rule, measure, edits):
    """A run whose edits change the true score by these amounts, as the scorer would drive it."""
    scores = [measure(0) for _ in range(min(rule.repeats, RUNS_TO_FIND_NOISE))]
    steady, best, kept = is_steady(scores), 0, False
    exact = scores[0] if steady else None
    for change in edits:
        found = rule.step(partial(measure, best), partial(measure, best + change), exact)
        if found["wins"]:
            best, kept, exact = best + change, True, None if found["interval"] else found["after"]
    exact = steady and exact is not None
    return kept and rule.final(partial(measure, 0), partial(measure, best), exact=exact)["wins"]


def share_with_patch(noise, level, maximize, edits):
    draw, sign = random.Random(1), 1 if maximize else -1

    def measure(gain):
        return level + sign * gain + NOISES[noise](draw)

    return sum(gives_patch(Rule(maximize), measure, edits) for _ in range(RUNS)) / RUNS


@pytest.mark.parametrize("noise", NOISES)
@pytest.mark.parametrize(("level", "maximize"), [(20, False), (20, True), (0, True)])
def test_noise_gives_no_patch_and_a_real_gain_does(noise, level, maximize):
    idle = share_with_patch(noise, level, maximize, [0] * 10)
    real = share_with_patch(noise, level, maximize, [0] * 4 + [3] + [0] * 5)
    print(f"{noise}, {level=}, {maximize=}: {idle:.2%} and {real:.2%}")
    assert idle <= 0.05
    assert real >= 0.90


def test_a_machine_that_speeds_up_is_no_gain():
    times = iter(range(1000, 0, -5))
    assert not gives_patch(Rule(maximize=False), lambda gain: next(times), [0] * 10)


def test_a_steady_score_is_measured_once_unless_it_wins():
    calls = []

    def judge(score):
        return Rule(False).step(pytest.fail, lambda: calls.append(score) or score, exact=5.0)

    assert [judge(score)["wins"] for score in (6.0, 5.0, 4.999)] == [False, False, True]
    assert calls == [6.0, 5.0, 4.999, 4.999]


def test_the_last_interval_holds_the_true_gain():
    draw = random.Random(2)
    old, new = (partial(draw.gauss, mean, 1) for mean in (20, 17))
    ends = [Rule(False).final(old, new, exact=False)["interval"] for _ in range(RUNS)]
    assert 0.92 <= sum(low <= 3 <= high for low, high in ends) / RUNS <= 0.99
