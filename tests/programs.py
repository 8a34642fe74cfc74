"""Small programs for a scripted Scientist, in plain Python so that they start quickly."""

import csv
import random

from lab import call, propose

_FIT = """\
import csv, json
train = list(csv.DictReader(open("data/train.csv")))
print("Trained on", len(train))
m = {{}}
{fit}
json.dump(m, open("model/m.json", "w"))
"""
_PREDICT = """\
import csv, json, os
m, rows = json.load(open("model/m.json")), list(csv.DictReader(open("data/test.csv")))
{before}
with open("submission.csv", "w") as out:
    csv.writer(out).writerows([("id", "y"), *((r["id"], {guess}) for r in rows)])
"""
RUN = call("run_experiment", command="python fit.py", predict="python predict.py")


def program(guess, fit="", before="", run=RUN):
    """The replies that run an experiment. `guess` is for the row `r`, and `m` is the model."""
    return [
        call("write_file", path="fit.py", content=_FIT.format(fit=fit)),
        call("write_file", path="predict.py", content=_PREDICT.format(guess=guess, before=before)),
        propose(),
        run,
    ]


def write_rows(path, make, count=200, first=1):
    """`make` takes a random generator and a row's id, and gives its other cells."""
    draw = random.Random(first)
    rows = [{"id": number} | make(draw, number) for number in range(first, first + count)]
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return path
