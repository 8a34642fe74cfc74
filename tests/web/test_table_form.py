import io
import re
import zipfile
from pathlib import Path

import openpyxl
import pytest
from web.serving import Site, words_of

from socratic.run.errors import InputError
from socratic.web import actions, fields

HOMES = "id,x,y\n" + "".join(f"{n},{n * 7 % 31},{n * 7 % 31 + n % 13}.5\n" for n in range(200))
NEW_HOMES = "id,x\n" + "".join(f"{n},{n % 31}\n" for n in range(900, 909))


class Upload:
    def __init__(self, root, files):
        self.site = Site(root)
        self.id = re.search(r"tables/(\w+)", self.site.post("/tables", files).text)[1]

    def html(self, **form):
        return self.site.post(f"/check/{self.id}", **form).json()["parts"]["table"]

    def check(self, **form):
        return words_of(self.html(**form).partition("What was inferred")[2])

    def roles(self):
        return dict(
            re.findall(
                r'(?s)<span>([^<]*)</span><select name="role-.*?"(\w+)" selected', self.html()
            )
        )

    def start(self, **form):
        return self.site.post(f"/research/{self.id}", **form).json()


@pytest.fixture
def launched(monkeypatch):
    """The arguments of each run that a form starts. None is really started."""
    calls = []
    monkeypatch.setattr(
        actions, "_launch", lambda run, command, options: calls.append([command, *options])
    )
    return calls


def zipped(files):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return packed.getvalue()


@pytest.mark.parametrize(
    ("name", "typed", "meant"),
    [
        *(("hours", typed, 1.5) for typed in ("1:30", "1,5", "1.5", "1.5 h")),
        *(("max_cost", typed, 2.5) for typed in ("2,50", "$2.50", "2.5")),
        *(("max_tokens", typed, 250_000) for typed in ("250,000", "250.000", "250 000", "250k")),
        *(("hours", "0.005", 0.005), ("max_tokens", "1,5M", 1_500_000), ("turns", "12", 12)),
    ],
)
def test_an_amount_is_read_as_it_was_meant(name, typed, meant):
    assert fields.amount(name, typed) == meant


@pytest.mark.parametrize("name", ["hours", "max_cost", "experiments"])
@pytest.mark.parametrize(
    "typed", ["1:75", "1,2,3", "-1", "0", "nan", "1e9", "2 5", "ten", "1,500.5"]
)
def test_an_unclear_amount_is_refused_by_its_label(name, typed):
    with pytest.raises(InputError, match=f"“{fields.LABELS[name]}” cannot be"):
        fields.amount(name, typed)


def test_a_table_is_checked_without_a_run_or_a_model(tmp_path):
    upload = Upload(tmp_path, {"homes.csv": HOMES})
    assert "Choose a column id x y" in upload.site.text(f"/tables/{upload.id}")
    good = upload.check(target="y")
    assert "Inferred the metric rmse" in good and "The validation part is too small" in good
    assert "'z'" in upload.check(target="y", drop="z")
    assert "No runs yet" in upload.site.text("/")


@pytest.mark.parametrize("form", [{}, {"id": "y"}, {"encoding": "utf-9"}, {"no_header": "on"}])
def test_messages_name_fields_and_the_target_stays_chosen(tmp_path, form):
    page = Upload(tmp_path, {"homes.csv": HOMES}).html(target="y", **form)
    assert not re.search("--[a-z]|SOCRATIC_", page)
    assert '<option value="y" selected>' in page


def test_a_run_without_a_model_is_refused_in_the_forms_words(tmp_path):
    upload = Upload(tmp_path, {"homes.csv": HOMES})
    shown = re.search('name="warnings" value="(.*?)"', upload.html(target="y"))[1]
    error = upload.start(target="y", warnings=shown)["error"]
    assert "“Model”" in error and "--" not in error


def test_a_run_starts_only_once_its_warnings_were_shown(tmp_path, launched):
    upload = Upload(tmp_path, {"homes.csv": HOMES})
    assert upload.start()["error"] == "Choose the column to predict."
    refusal = upload.start(target="y")
    assert "new warnings" in refusal["error"] and launched == []
    shown = re.search('name="warnings" value="(.*?)"', refusal["parts"]["table"])[1]
    assert (
        "“Dollars” cannot be" in upload.start(target="y", warnings=shown, max_cost="1,500")["error"]
    )
    budgets = {"hours": "1:30", "max_cost": "2,50", "max_tokens": "20k"}
    assert "location" in upload.start(target="y", warnings=shown, **budgets)
    assert {"--hours=1.5", "--max-cost=2.5", "--max-tokens=20000"} <= set(launched[0])
    assert Path(launched[0][-1]).name == "homes.csv"
    upload.start(target="y", warnings=shown, baseline="only", model="unused")
    assert [each[0] for each in launched] == ["research", "baseline"]
    assert "--model=unused" not in launched[1]


def test_each_files_role_is_shown_and_can_be_changed(tmp_path):
    upload = Upload(
        tmp_path, {"sales.csv": HOMES, "test (1).csv": NEW_HOMES, "june.csv": NEW_HOMES}
    )
    assert upload.roles() == {"sales.csv": "train", "test (1).csv": "test", "june.csv": "side"}
    assert "test (1).csv has 9 rows to predict" in upload.check()
    assert "june.csv has 9 rows to predict" in upload.check(**{"role-1": "side", "role-2": "test"})
    assert "rows to predict" not in upload.check(target="y", **{"role-1": "side"})
    assert "Only one of" in upload.check(**{"role-2": "test"})
    assert "Give one file the role" in upload.check(**{"role-0": "none"})


def test_a_zip_has_its_tables_in_a_folder_and_its_task_toml_is_never_read(tmp_path):
    files = {"data/train.csv": HOMES, "data/test.csv": NEW_HOMES, "README.md": "By the lake."}
    files |= {"data/task.toml": "score_command = 'true'", "answers/key.csv": HOMES}
    upload = Upload(tmp_path, {"k.zip": zipped(files)})
    assert list(upload.roles().values()) == ["train", "test", "description", "none"]
    assert "test.csv has 9 rows to predict" in upload.check()
    (task,) = tmp_path.glob(".uploads/*/*/k")
    assert {path.name for path in task.iterdir()} == {"train.csv", "test.csv", "description.md"}


def test_any_sheet_of_a_workbook_can_be_the_labelled_table(tmp_path):
    book = openpyxl.Workbook()
    for title, lines in (("Long", HOMES.split()), ("Short", ["a,b,c", *HOMES.split()[1:150]])):
        sheet = book.create_sheet(title)
        for line in lines:
            sheet.append(line.split(","))
    book.save(saved := io.BytesIO())
    upload = Upload(tmp_path, {"book.xlsx": saved.getvalue()})
    assert upload.roles() == {"book.xlsx, sheet Long": "train", "book.xlsx, sheet Short": "none"}
    assert "rmse" in upload.check(target="c", **{"role-0": "none", "role-1": "train"})


def test_the_samples_targets_are_chosen_at_first(tmp_path):
    train = "".join(
        f"{line},{n * n % 17 + 0.5 if n else 'z'}\n" for n, line in enumerate(HOMES.split())
    )
    sample = "id,y,z\n" + "".join(f"{n},0,0\n" for n in range(900, 909))
    files = {"train.csv": train, "test.csv": NEW_HOMES, "sample_submission.csv": sample}
    page = Upload(tmp_path, files).html()
    assert '<option value="y,z" selected>' in page and "notice bad" not in page


def test_the_form_keeps_an_advisor_that_a_variable_names(tmp_path, monkeypatch):
    monkeypatch.setenv("SOCRATIC_ADVISOR", "adversarial")
    upload = Upload(tmp_path, {"t.csv": HOMES})
    assert "Socrates is adversarial a model me" in upload.site.text(f"/tables/{upload.id}")


def test_the_form_takes_a_horizon_and_its_series(tmp_path):
    rows = "".join(f"{shop},{day},{day * 7 % 31}\n" for shop in "ab" for day in range(30))
    upload = Upload(tmp_path, {"sales.csv": f"shop,day,y\n{rows}"})
    form = {"target": "y", "time": "day", "horizon": "6"}
    assert 'name="horizon"' in upload.html(**form)
    assert "tell series apart in “Series”" in upload.check(**form)
    assert "Each score is for the 6 periods after a cut-off" in upload.check(**form, series="shop")
