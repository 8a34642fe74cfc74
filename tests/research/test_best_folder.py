"""`best/`: what it holds, what its probes catch, and the user's own files in it."""

import json
import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest
from lab import Lab, call
from programs import program, write_rows

import socratic
from socratic.experiments.delivery import swap
from socratic.experiments.delivery.deliver import withdraw
from socratic.experiments.delivery.upgrade import upgrade_tables_and_models
from socratic.run.folder import RunFolder

HOSTILE = "<img src=x onerror=a()>\x1b[2J[b](c)"
# Like pandas, it spells whole numbers as 3.0 once their column has a gap.
READ = """
__import__("xml" + "todict")
bonus = {int(r["id"]): float(r["bonus"]) for r in csv.DictReader(open("data/bonus.csv"))}
spell = float if any(not r["rooms"] for r in rows) else int
price = {"1": 100, "2": 200, "3": 300}
"""
GUESS = (
    f"price.get(str(spell(r['rooms'] or 0)), 0) + bonus[int(r['id'])] + float(r[{HOSTILE!r}])"
    " + m['rows']"
)


def homes(draw, number):
    """The target grows with the id, so the Scientist gets other ids."""
    rooms, other = draw.randint(1, 3), draw.randrange(20)
    cells = {"rooms": rooms, HOSTILE: other, "owner": f"name-{number}"}
    return cells | {"y": 100 * rooms + 2 * number + other + 120 + round(draw.gauss(0, 60))}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    with Lab(tmp_path_factory.mktemp("best")) as lab:
        task = write_rows(lab.root / "task" / "train.csv", homes).parent
        write_rows(task / "bonus.csv", lambda draw, number: {"bonus": 2 * number}, 220)
        (task / "salaries.json").write_text('{"private": true}')
        notes = call("write_file", path="notes.md", content="Mine.")
        result = lab.serve([notes, *program(GUESS, "m['rows'] = len(train)", READ)]).research(task)
    assert result["refit"] and "are random" in (lab.folder.briefing / "task.md").read_text()
    return lab.out


@pytest.fixture
def folder(finished):
    return RunFolder(Path(shutil.copytree(finished, "run", symlinks=True)).absolute())


def script(best, name, *arguments):
    return subprocess.run(["sh", best / name, *arguments], capture_output=True, text=True)


def predict_sh(best, rooms=(3, 1)):
    rows = {"id": [7, 210], "rooms": pd.array(rooms, "Int64"), HOSTILE: [0, 1]}
    pd.DataFrame(rows).to_csv("new.csv", index=False)
    return script(best, "predict.sh", "new.csv")


def test_a_join_by_id_works_on_the_users_own_ids(folder):
    best = Path(shutil.move(folder.best, "elsewhere"))
    assert predict_sh(best).stdout == "id,y\n7,514.0\n210,721.0\n"
    Path("new.csv").write_text(Path("new.csv").read_text().replace("id,", "other,"))
    refused = script(best, "predict.sh", "new.csv")
    assert refused.returncode == 2 and "lacks the column id" in refused.stderr


def test_the_card_says_how_the_rows_were_split_and_gives_a_verdict(folder):
    card = (folder.best / "README.md").read_text()
    assert "The rows were split at random: " in card
    assert "Better than a constant guess: rmse" in card


def test_it_holds_only_what_predicting_needs_and_the_card_says_so(folder):
    assert [path.name for path in (folder.best / "data").iterdir()] == ["bonus.csv"]
    held = "".join(path.read_text() for path in folder.best.rglob("*") if path.is_file())
    assert "private" not in held and len({n for n in range(201) if f'name-{n}"' in held}) == 1
    card = (folder.best / "README.md").read_text()
    assert "No training table" in card and "in `data/`: bonus.csv." in card
    assert "&lt;img" in card and not any(live in card for live in ("<img", "\x1b", "[b]("))
    assert "xmltodict==" in (folder.best / "requirements.txt").read_text()  # No import names it.


def test_an_edit_to_any_row_of_a_side_table_is_named_and_nothing_is_written(folder):
    (table := folder.best / "data" / "bonus.csv").chmod(0o644)
    edited = table.read_text().replace(",420\n", ",999\n")  # The id 210, which no probe has.
    Path("newer").mkdir()
    for path in (table, Path("newer/bonus.csv")):
        path.write_text(edited)
    refused = predict_sh(folder.best)
    assert (refused.returncode, refused.stdout) == (1, "")
    assert "data/bonus.csv is not as it was delivered" in refused.stderr
    assert "210,1300.0" in script(folder.best, "predict.sh", "new.csv", "--data", "newer").stdout
    assert script(folder.best, "rerun.sh").returncode == 0
    assert "210,1300.0" in predict_sh(folder.best).stdout


def test_a_library_that_changes_the_answers_is_named(folder):
    form = json.loads(folder.predictor.read_text())
    folder.predictor.write_text(json.dumps(form | {"packages": {"xmltodict": "0.1"}}))
    (folder.best / "model" / "m.json").write_text('{"rows": 0}')
    predict_sh(folder.best)
    with pytest.raises(socratic.RunError, match=r"xmltodict is [\d.]+ and was 0\.1"):
        socratic.predict(folder.root, "new.csv")


def test_a_gap_that_changes_a_columns_type_is_named(folder):
    refused = predict_sh(folder.best, rooms=(3, None))
    assert (refused.returncode, refused.stdout) == (2, "") and "rooms has a gap" in refused.stderr


def test_an_empty_line_between_rows_is_refused_and_one_at_the_end_is_not(folder):
    expected = predict_sh(folder.best).stdout
    header, first, second = Path("new.csv").read_text().splitlines()
    Path("new.csv").write_text(f"\ufeff{header}\r\n{first}\r\n{second}\r\n\r\n")
    assert script(folder.best, "predict.sh", "new.csv").stdout == expected
    Path("new.csv").write_text(f"{header}\n{first}\n\n{second}\n")
    assert "Row 2 does not have 3 cells" in script(folder.best, "predict.sh", "new.csv").stderr


def test_a_cell_that_training_wrote_another_way_is_refused_and_a_new_one_is_named(lab):
    def make(draw, number):
        at = f"2024-03-{draw.randint(1, 28):02d}T{number % 24:02d}:00:00+01:00"
        city, code = draw.choice(["Lyon", "Köln"]), draw.choice(["004", "120"])
        return {"at": at, "city": city, "code": code, "open": number % 3 > 0, "y": draw.random()}

    guess = "int(r['at'][11:13]) + (r['city'] == 'Lyon') + int(r['code'][0]) + len(r['open'])"
    lab.serve(program(guess)).research(write_rows(Path("visits.csv"), make), split="random")
    usual = {"at": "2025-03-04T10:00:00+01:00", "city": "Lyon", "code": "004", "open": "True"}

    def answer(*flags, **cells):
        pd.DataFrame([usual | cells]).to_csv("new.csv", index=False)
        return script(lab.folder.best, "predict.sh", "new.csv", *flags)

    assert (answer().stdout, answer().stderr) == ("y\n15.0\n", "")
    dates = ("04/03/25 10:00", "2025-03-04T04:00:00-05:00", "2025-03-04T11:00:00+02:00")
    others = [("city", "LYON "), ("city", "Ko\u0308ln"), ("code", "4"), ("open", "1")]
    for name, cell in [*others, *(("at", each) for each in dates)]:
        refused = answer(**{name: cell})
        assert (refused.returncode, refused.stdout) == (2, "") and repr(cell) in refused.stderr
    assert answer("--as-is", city="LYON").stdout == "y\n14.0\n"
    new = answer(city="Paris")
    assert (new.stdout, new.stderr) == ("y\n14.0\n", "Training never had 'Paris' in 'city'.\n")


def test_a_rerun_takes_its_table_from_the_run_or_an_argument(folder):
    write_rows(Path("fewer.csv"), homes, 50)
    assert script(folder.best, "rerun.sh", "fewer.csv").returncode == 0
    assert "7,364.0" in predict_sh(folder.best).stdout
    assert script(folder.best, "rerun.sh").returncode == 0
    assert "7,514.0" in predict_sh(folder.best).stdout


def test_a_rerun_on_other_rows_asks_for_a_column_that_the_new_model_reads(lab):
    def rows(slope):
        def make(draw, number):
            x, z = draw.randrange(50), draw.randrange(50)
            return {"x": x, "z": z, "y": x + slope * z + draw.randrange(30)}

        return make

    fit = "m['z'] = sum(float(r['y']) for r in train) // len(train) // 200 * 10"
    guess = "float(r['x']) + m['z'] * float(r['z'])"
    result = lab.serve(program(guess, fit)).research(write_rows(Path("old.csv"), rows(0)))
    assert result["delivered"]["columns"] == ["x"]
    Path("new.csv").write_text("x,z\n1,0\n1,2\n")
    assert "give those" not in script(lab.folder.best, "rerun.sh", "old.csv").stderr
    again = script(lab.folder.best, "rerun.sh", write_rows(Path("later.csv"), rows(10)))
    assert "may read z" in again.stderr
    assert script(lab.folder.best, "predict.sh", "new.csv").stdout == "y\n1.0\n21.0\n"
    assert list(socratic.predict(lab.out, "new.csv").y) == [1, 21]


def test_the_users_files_outlast_a_withdrawal_and_the_next_delivery(folder):
    shutil.copytree(folder.best, "next", ignore=shutil.ignore_patterns(swap.LIST))
    mine = {"mine.txt": "a", "data/mine.csv": "b", ".venv/bin/tool": "c", "notes.md": "edited"}
    for place, text in mine.items():
        (folder.best / place).parent.mkdir(parents=True, exist_ok=True)
        (folder.best / place).write_text(text)
    mine["notes.md.yours"] = mine.pop("notes.md")

    def files():
        paths = (path for path in folder.best.rglob("*") if path.is_file())
        return {str(path.relative_to(folder.best)): path.read_text() for path in paths}

    folder.best.rename(folder.best_replaced)  # As a kill in mid-swap leaves it.
    withdraw(folder)
    assert files() == mine
    Path("next").rename(folder.best_draft)
    swap.swap_in(folder)
    assert files().items() >= (mine | {"notes.md": "Mine."}).items()
    assert "7,514.0" in predict_sh(folder.best).stdout and not folder.best_replaced.exists()


def test_a_file_that_was_only_copied_does_not_count_as_edited(folder):
    (folder.best / "notes.md").touch()
    withdraw(folder)
    assert not folder.best.exists()


def test_a_run_that_stored_no_table_of_all_labelled_rows_gets_one(folder):
    expected = pd.read_csv(folder.full_data / "train.csv").sort_values("id", ignore_index=True)
    shutil.rmtree(folder.full_data)
    upgrade_tables_and_models(folder)
    rebuilt = pd.read_csv(folder.full_data / "train.csv").sort_values("id", ignore_index=True)
    pd.testing.assert_frame_equal(rebuilt, expected)
