"""Reading a score and its unit from a program's output."""

import pytest

from socratic.experiments.scorers.score_text import only_number, score_after_label


def read(line):
    return score_after_label(f"loss 8\n{line}", "loss")


@pytest.mark.parametrize(
    ("line", "value", "unit"),
    [
        ("loss=1e-3, step 7", 0.001, ""),
        ('{"loss": -.5}', -0.5, ""),
        ("loss (top5): 1,234.5ms", 1234.5, "ms"),
        ("loss:\n 2", 2, ""),
        ("loss: 2. Done", 2, ""),
        ("loss: 2 acc: 3", 2, ""),
        ("loss: 2 val_acc=3", 2, ""),
        ("loss 2\nloss_scale 1024 val_loss 3 aux/loss 4 loss/aux 5 loss2 6", 2, ""),
        ("loss: 9m50s", 590, "s"),
        ("loss\t0m1.250s", 1.25, "s"),
        ("loss 1 h 2 min 3 s", 3723, "s"),
        ("loss 2 minutes, 5 seconds", 125, "s"),
        ("loss 1:02.5", 62.5, "s"),
        ("loss 2 s, 5 ms per call", 2, "s"),
        ("loss: 1.5 ± 0.1 ms", 1.5, "ms"),
        ("loss: 102.9 ms ± 0.6 ms", 102.9, "ms"),
        ("loss [µs]: 4", 4, "µs"),
        ("loss 12 ns/op", 12, "ns/op"),
        ("loss 93.5%", 93.5, "%"),
    ],
)
def test_the_score_is_the_number_after_the_last_label(line, value, unit):
    assert read(line) == (value, unit)


@pytest.mark.parametrize("line", ["loss: nan, step 7", "loss: 0,53", "loss went up\n3"])
def test_a_line_without_a_clear_number_is_refused(line):
    with pytest.raises(ValueError, match=r"nan|comma|no number"):
        read(line)


def test_a_label_inside_a_longer_name_is_pointed_out():
    with pytest.raises(ValueError, match="except as part of 'val_loss'"):
        score_after_label("val_loss 3", "loss")


@pytest.mark.parametrize(
    ("text", "unit", "value"),
    [
        ("3 ms", "µs", 3000),
        ("900 μs", "ms", 0.9),
        ("1.5 secs", "msec", 1500),
        ("1m5s", "seconds", 65),
        ("2 us/op", "ns/op", 2000),
        ("1 error", "errors", 1),
    ],
)
def test_times_are_converted_to_the_first_unit(text, unit, value):
    assert read(f"loss {text}").in_unit(unit) == value


@pytest.mark.parametrize(
    ("text", "unit"),
    [("2 MB", "KB"), ("2 s/it", "it/s"), ("2", "ms"), ("2 M", "s"), ("2 ms/op", "ms"), ("2%", "")],
)
def test_other_units_that_differ_cannot_be_compared(text, unit):
    with pytest.raises(ValueError, match="where the first score had"):
        read(f"loss {text}").in_unit(unit)


def test_a_claimed_score_may_have_a_label_but_no_second_number():
    assert only_number("f1 = 0.5\n") == 0.5
    with pytest.raises(ValueError, match="2 numbers"):
        only_number("0.5 0.6")
