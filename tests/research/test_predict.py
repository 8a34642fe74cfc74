"""`socratic predict`, `socratic.predict` and a copied `best/`."""

import io
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest
from lab import WRITE, Lab, call, propose

import socratic
from socratic import InputError
from socratic.cli import main
from socratic.experiments.delivery.requirements import requirements
from socratic.report.text import number
from socratic.tools.sandbox.policy import Sandbox

# Fits a slope, scales it by the argument, and saves it as text.
FIT = """\
import csv, os, sys
if not sys.argv:
    import xmltodict  # To be pinned, and not needed in an empty environment.
rows = list(csv.DictReader(open("data/train.csv")))
slope = sum(float(r["y"]) for r in rows) / sum(float(r["x"]) for r in rows)
os.makedirs("model", exist_ok=True)
print(slope * float(sys.argv[1]), file=open("model/slope.txt", "w"))
"""
APPLY = "python model.py $(cat model/slope.txt)"
NEW = "note;X;id\nfirst;2,5;007\nsecond;10;3\n"


def saving(scale, predict=APPLY):
    return call("run_experiment", command=f"python fit.py {scale} && {APPLY}", predict=predict)


def research(lab, *experiments, task=None, **settings):
    script = [WRITE, call("write_file", path="fit.py", content=FIT)]
    script += [reply for each in experiments for reply in (propose(), each)]
    return lab.serve(script).research(task, experiments=len(experiments), **settings)


@pytest.fixture(scope="module")
def ensemble(tmp_path_factory):
    """A finished run without test rows that was then moved, with the slope that it should have."""
    with Lab(tmp_path_factory.mktemp("ensemble")) as lab:
        result = research(lab, saving(0.7), saving(1.35))
    table, weights = pd.read_csv(lab.table), result["delivered"]["experiments"]
    assert result["predictor"] == "saved" and result["refit"]
    slope = table.y.sum() / table.x.sum() * (0.7 * weights["1"] + 1.35 * weights["2"])
    return SimpleNamespace(
        out=lab.out.rename(lab.root / "moved"), slope=slope, table=table, result=result
    )


def test_new_rows_are_answered_in_order_with_their_ids_and_nothing_trains(ensemble, capsys):
    out, slope = ensemble.out, ensemble.slope
    Path("new.csv").write_text(NEW)
    assert main(["predict", str(out), "new.csv"]) == 0
    printed = capsys.readouterr()
    found = pd.read_csv(io.StringIO(printed.out), dtype={"id": str})
    assert list(found.id) == ["007", "3"] and list(found.y) == pytest.approx(
        [2.5 * slope, 10 * slope]
    )
    assert printed.err == ""
    assert main(["predict", str(out), "new.csv", "--out", "out.csv"]) == 0
    assert Path("out.csv").read_text() == printed.out
    assert main(["predict", str(out), "new.csv", "--out", "new.csv"]) == 2


def test_the_command_does_not_wait_for_the_libraries_of_the_graph(ensemble):
    Path("new.csv").write_text(NEW)
    command = [sys.executable, "-Ximporttime", "-m", "socratic", "predict", ensemble.out, "new.csv"]
    imported = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "socratic.run.settings" in imported
    assert "langgraph" not in imported and "langchain" not in imported
    assert " numpy" not in imported


def test_a_dataframe_keeps_its_index_and_gets_no_invented_id(ensemble):
    out, slope = ensemble.out, ensemble.slope
    found = socratic.predict(out, pd.DataFrame({"x": [1, 1, 4.5]}, index=["c", "a", "b"]))
    assert list(found.columns) == ["y"] and list(found.index) == ["c", "a", "b"]
    assert list(found.y) == pytest.approx([slope, slope, 4.5 * slope])
    found = socratic.predict(out, pd.DataFrame({"x": [1, 2], "ID": ["07", "08"]}))
    assert list(found.columns) == ["ID", "y"] and list(found.ID) == ["07", "08"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("id,z\n1,2\n", "lacks the column 'x'"),
        ("id,x\n", "no rows"),
        ("id,x\n1,2\n2,ten\n", "'ten'"),
    ],
)
def test_unusable_rows_are_refused_with_the_cause(ensemble, text, cause):
    Path("new.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        socratic.predict(ensemble.out, "new.csv")


def test_best_works_copied_elsewhere_without_socratic(ensemble):
    result, best = ensemble.result, ensemble.out / "best"
    Path("new.csv").write_text("id,x\n9,2\n3,5\n")
    expected = socratic.predict(ensemble.out, "new.csv")
    assert not [path for path in best.rglob("*") if path.is_symlink()]
    copy = Path(shutil.copytree(best, "else where"))
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", copy / ".venv"], check=True)
    shell = {"capture_output": True, "text": True, "check": True, "env": {"PATH": "/usr/bin:/bin"}}

    def predicted():
        done = subprocess.run(["sh", copy / "predict.sh", "new.csv"], **shell)
        return pd.read_csv(io.StringIO(done.stdout))

    pd.testing.assert_frame_equal(predicted(), expected)
    shutil.rmtree(copy / "model")
    ensemble.table.to_csv("train.csv", index=False)
    subprocess.run(["sh", copy / "rerun.sh", "train.csv"], **shell)
    pd.testing.assert_frame_equal(predicted(), expected)
    assert "xmltodict==" in (copy / "requirements.txt").read_text()
    card = (copy / "README.md").read_text()
    assert number(result["delivered"]["holdout"]) in card and "these columns: x." in card


@pytest.fixture(scope="module")
def more_columns(tmp_path_factory):
    """A finished run whose code fails if it gets the dropped column."""
    with Lab(tmp_path_factory.mktemp("columns")) as lab:
        pd.read_csv(lab.table).assign(rooms="2", secret=1, w=2).to_csv(lab.table, index=False)
        strict = call("run_experiment", command="! grep secret data/test.csv && python model.py 3")
        research(lab, strict, drop="secret", weight="w")
    return lab.out


def test_dropped_and_weight_columns_are_not_needed(more_columns):
    rows = pd.DataFrame({"x": [2], "rooms": [2], "secret": [1]})
    assert list(socratic.predict(more_columns, rows).y) == [6]


def test_an_optional_package_is_pinned_where_code_may_use_it_unnamed(tmp_path):
    sandbox = Sandbox(tmp_path / "work", tmp_path / "scratch", (), ())
    pinned = set(requirements(sandbox, {"pandas"}))
    assert {"pandas", "numpy", "pyarrow"} <= pinned and "pytest" not in pinned


def test_new_files_reach_the_code_and_labels_come_back(lab):
    for index in range(40):
        (folder := lab.root / "task" / ("cat", "dog")[index % 2]).mkdir(parents=True, exist_ok=True)
        (folder / f"{index}.txt").write_text(f"{folder.name} {index}")
    read = """(echo path,label; tail -n +2 data/test.csv | while read p; do
        echo $p,$(cut -c1-3 data/$p); done) > submission.csv"""
    script = [propose(), call("run_experiment", command=read, predict=read)]
    result = lab.serve(script).research(lab.root / "task", target=None, metric=None)
    assert result["predictor"] == "saved"
    (new := lab.root / "new").mkdir()
    for name, text in [("a.txt", "dog"), ("b.txt", "cat"), ("rows.csv", "path\nb.txt\na.txt\n")]:
        (new / name).write_text(text)
    found = socratic.predict(lab.out, new / "rows.csv")
    assert found.to_dict("list") == {"path": ["b.txt", "a.txt"], "label": ["cat", "dog"]}
    alone = subprocess.check_output(["sh", lab.folder.best / "predict.sh", new / "rows.csv"])
    assert alone == b"path,label\nb.txt,cat\na.txt,dog\n"
    with pytest.raises(InputError, match=r"no file 'c\.txt'"):
        socratic.predict(lab.out, pd.DataFrame({"path": ["c.txt"]}))


@pytest.mark.parametrize("stored_all_rows", [True, False])
def test_a_run_of_format_1_predicts(caplog, stored_all_rows):
    with tarfile.open(Path(__file__).parents[1] / "data" / "run-format-1.tar.gz") as archive:
        archive.extractall(filter="data")
    if not stored_all_rows:  # As the release left a run without test rows.
        shutil.rmtree("research/sealed/full")
        task = Path("research/sealed/task.json")
        task.write_text(task.read_text().replace('"has_test_rows": true', '"has_test_rows": false'))
    found = socratic.predict("research", pd.DataFrame({"id": [5, 4], "x": [1, 10]}))
    assert found.to_dict("list") == {"id": [5, 4], "y": [2, 20]} and "trains again" in caplog.text


def test_a_run_without_a_header_takes_rows_without_one_or_the_target(lab):
    lines = lab.table.read_text().splitlines()[1:]
    lab.table.write_text("\n".join(line.partition(",")[2] for line in lines) + "\n")
    double = (
        'awk -F, \'NR==1 {print "id,2"} NR>1 {print $1 "," 2*$2}\' data/test.csv > submission.csv'
    )
    research(lab, call("run_experiment", command=double), header=False, target="2")
    Path("new.csv").write_text("4\n1.5\n")
    assert socratic.predict(lab.out, "new.csv").to_dict("list") == {"2": [8, 3]}
    assert socratic.predict(lab.out, pd.DataFrame([[4], [1.5]])).to_dict("list") == {"2": [8, 3]}
