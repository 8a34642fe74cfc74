"""Reading a score, and its unit, from what a program printed. A fault is a `ValueError`."""

import math
import re
from typing import NamedTuple

from socratic.run.prompts import clip

_DIGITS = r"(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+|(?=\.\d))(?:\.\d+|\.(?=[eE][-+]?\d))?(?:[eE][-+]?\d+)?"
_NUMBER = re.compile(rf"(?<![\w.])[-+]?(?:(?i:nan|inf)\b|{_DIGITS})")

_SECONDS_IN = {
    name: seconds
    for seconds, names in (
        (1e-12, "ps picosecond"),
        (1e-9, "ns nsec nanosecond"),
        (1e-6, "us µs μs usec µsec μsec microsecond"),  # With the micro sign, and with a Greek mu.
        (1e-3, "ms msec milli millisecond"),
        (1, "s sec second"),
        (60, "m min minute"),
        (3600, "h hr hour"),
        (86400, "d day"),
    )
    for name in names.split()
}
_WORD = r"[^\W\d_]+"
_SPREAD = rf"[ \t]*(?:±|\+/?-)[ \t]*{_DIGITS}\)?"  # As in `1.2 ± 0.1 ms`.
# A word before `=` or a colon is the label of the next number.
_UNIT = re.compile(rf"(?:{_SPREAD})?[ \t]*[(\[]?((?>%|{_WORD})(?: ?/ ?{_WORD})*+)(?!\w*[ \t]*[:=])")
_UNIT_BEFORE = re.compile(rf"[(\[]({_WORD}(?:/{_WORD})*)[)\]]")  # As in `time (ms): 12`.
_PART_OF_TIME = re.compile(rf",?[ \t]*({_DIGITS})[ \t]*({_WORD})")  # Each half of `9m50s`.
_CLOCK = re.compile(r"\d+(?::\d\d){1,2}(?:\.\d+)?")


class Score(NamedTuple):
    value: float
    unit: str = ""

    def in_unit(self, unit: str) -> float:
        """Times convert, also as in `ns/op`. Any other two units must be the same."""
        (seconds, kind), (wanted_seconds, wanted_kind) = _parse_unit(self.unit), _parse_unit(unit)
        if kind != wanted_kind:
            found, wanted = (repr(each) if each else "no unit" for each in (self.unit, unit))
            raise ValueError(f"it has {found} where the first score had {wanted}")
        if seconds == wanted_seconds:
            return self.value
        return float(f"{self.value * seconds / wanted_seconds:.15g}")  # 3000, not 3000.0000000001


def last_line(text: str) -> str:
    return clip(text.strip().rpartition("\n")[2].strip(), 300)


def score_on_last_line(output: str) -> Score:
    line = last_line(output)
    if not _NUMBER.fullmatch(line.removesuffix(".")):
        raise ValueError(f"its last line, {line!r}, is not a number")
    return Score(_finite(line))


def only_number(text: str) -> float:
    """The one number in a text. A label beside it does no harm."""
    numbers = _NUMBER.findall(text)
    if len(numbers) != 1:
        raise ValueError(f"it has {len(numbers)} numbers")
    return _finite(numbers[0])


def score_after_label(output: str, label: str) -> Score:
    """The first number in the line after the label's last appearance."""
    line = _after_last(label, output).lstrip(": \t\n").partition("\n")[0]
    if not (found := _NUMBER.search(line)):
        raise ValueError(f"no number follows the last {label!r}")
    before, after = line[: found.start()], line[found.end() :]
    if "." not in found[0] and re.match(r",\d", after):
        raise ValueError(f"the number after {label!r} has a decimal comma")
    if seconds := _time_in_parts(line[found.start() :]):
        return Score(seconds, "s")
    unit = _UNIT.match(after) or _UNIT_BEFORE.search(before)
    return Score(_finite(found[0]), unit[1].replace(" ", "") if unit else "")


def _after_last(label: str, output: str) -> str:
    """The label must be a whole name: `loss` is not in `loss_scale`, `val_loss` or `aux/loss`."""
    start = r"(?<!\w)(?<![^\W\d][-/.])" if re.match(r"\w", label) else ""
    end = r"(?!\w|[-/.][^\W\d])" if re.search(r"\w$", label) else ""
    if found := list(re.finditer(start + re.escape(label) + end, output)):
        return output[found[-1].end() :]
    longer = re.search(rf"[\w/.-]{{,40}}{re.escape(label)}[\w/.-]{{,40}}", output)
    hint = f", except as part of {longer[0]!r}" if longer else ""
    raise ValueError(f"it did not print {label!r}{hint}")


def _time_in_parts(text: str) -> float | None:
    """The seconds in `9m50s`, `1 h 5 min` or `1:02.5`, if the text starts with such a time."""
    if clock := _CLOCK.match(text):
        return sum(float(part) * 60**at for at, part in enumerate(reversed(clock[0].split(":"))))
    parts: list[tuple[float, float]] = []
    while found := _PART_OF_TIME.match(text):
        seconds, kind = _parse_unit(found[2])
        # Only minutes and longer have parts after them. `2 s, 5 ms per call` is two times.
        if kind != "time" or (parts and not max(seconds, 59) < parts[-1][1]):
            break
        parts.append((_finite(found[1]), seconds))
        text = text[found.end() :]
    return sum(count * seconds for count, seconds in parts) if len(parts) > 1 else None


def _parse_unit(unit: str) -> tuple[float, str]:
    """A unit's size, and what it measures: `ms/op` is 0.001 of `time/op`."""
    name, slash, per = unit.partition("/")
    spelling = name if name == "M" else name.lower()  # `M` is a million.
    if seconds := _SECONDS_IN.get(spelling) or _SECONDS_IN.get(spelling.removesuffix("s")):
        return seconds, f"time{slash}{per}"
    return 1, name.removesuffix("s") + slash + per  # `1 error` compares with `2 errors`.


def _finite(number: str) -> float:
    if not math.isfinite(value := float(number.replace(",", ""))):
        raise ValueError(f"it is {value}")
    return value
