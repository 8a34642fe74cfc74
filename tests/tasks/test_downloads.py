"""Tasks in the forms that people download: zips, several tables, and a file for each row."""

import os
import shutil
import stat
import zipfile
from pathlib import Path

import pytest
from tasks.made_tasks import column, homes, load, run_on, save, without
from tasks.test_folders import visible, write

from socratic.run.errors import InputError
from socratic.tasks import archive
from socratic.tasks.scoring import score as scoring
from socratic.tasks.sealing import user_format


def zipped(folder):
    return Path(shutil.make_archive(str(folder), "zip", folder.parent, folder.name))


def pets(home, count=20, ending=".jpg"):
    """Each file holds its class and its old path. A class's files are saved at one time."""
    for time, label in enumerate(["cat", "dog"]):
        for number in range(count):
            path = home / label / f"{label}{number}{ending}"
            os.utime(write(path, f"{label} {path}"), (10**9 + time, 10**9 + time))
    return home


def answer(run, name="path", folder=""):
    """A perfect submission, from what the files hold."""
    target = run.task.targets[0].name
    return run.submit(lambda r: {target: (run.folder.data / folder / r[name]).read_text()[:3]})


def test_a_kaggle_zip_is_its_folder_and_the_run_needs_it_no_more(tmp_path):
    task = save(tmp_path / "task/train.csv", homes()).parent
    save(task / "test.csv", without(homes(9, 200), "price"))
    write(task / "weights.bin", "x" * 6 * 2**20)
    write(task / "description.md", "Homes by the lake.")
    plain, run = run_on(task), run_on(zipped(task))
    assert (visible(run), run.task.brief) == (visible(plain), plain.task.brief)
    assert run.table("train") == plain.table("train")
    assert (run.task.linked, run.task.hidden) == ([], [f"{task}.zip"])
    assert not (run.folder.data / "weights.bin").is_symlink()
    assert not (run.folder.sealed / "unpacked").exists()


def test_the_encoding_holds_for_finding_the_target_and_for_rewritten_side_tables(tmp_path):
    rows = [{"id": n, "wartość": "ab"[n // 20]} for n in range(40)]
    save(tmp_path / "task/cities.csv", [{"id": n, "city": "Łódź"} for n in range(40)], "cp1250")
    task = save(tmp_path / "task/sales.csv", rows, "cp1250").parent
    cities = run_on(task, target="wartość", encoding="cp1250").table("cities")
    assert cities == [{"id": str(100 + n), "city": "Łódź"} for n in range(40)]


def test_a_zip_that_is_unsafe_too_large_or_broken_is_refused(tmp_path, monkeypatch):
    path = tmp_path / "task.zip"
    monkeypatch.setattr(archive, "_MOST_BYTES", 100)
    for name, size, cause in [("../b.csv", 1, "leads out"), ("b.csv", 200, "the limit is")]:
        with zipfile.ZipFile(path, "w") as file:
            file.writestr("a.csv", "x")
            file.writestr(name, "x" * size)
        with pytest.raises(InputError, match=cause):
            run_on(path)
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(InputError, match=r"Cannot unpack task\.zip"):
        run_on(path)
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(
    ("fault", "cause"), [("password", "a password"), ("link", "a link"), ("files", "in 3 files")]
)
def test_a_zip_with_a_password_a_link_or_too_many_files_is_refused(
    tmp_path, monkeypatch, fault, cause
):
    monkeypatch.setattr(archive, "_MOST_FILES", 2)
    with zipfile.ZipFile(tmp_path / "task.zip", "w") as file:
        for name in ("a.csv", "b.csv", "c.csv"):
            file.writestr(name, "x")
        file.getinfo("b.csv").flag_bits |= fault == "password"
        file.getinfo("b.csv").external_attr |= (stat.S_IFLNK << 16) * (fault == "link")
    with pytest.raises(InputError, match=f"{cause}.*Unpack it"):
        run_on(tmp_path / "task.zip")
    assert [path.name for path in tmp_path.iterdir()] == ["task.zip"]


@pytest.mark.parametrize("ending", [".csv.zip", ".zip"])
def test_tables_in_a_zip_may_be_zipped_again(tmp_path, ending):
    task = save(tmp_path / "task/train.csv", homes()).parent
    save(task / "test.csv", without(homes(9, 200), "price"))
    save(task / "sampleSubmission.csv", [{"id": 208 - n, "price": 0} for n in range(9)])
    plain = run_on(task)
    for path in list(task.iterdir()):
        with zipfile.ZipFile(path.with_name(path.stem + ending), "w") as file:
            file.write(path, path.name)
            file.writestr(f"__MACOSX/._{path.name}", "x")
        path.unlink()
    run = run_on(zipped(task))
    assert (visible(run), run.table("train")) == (visible(plain), plain.table("train"))
    user_format.deliver(run.folder, run.submit(lambda row: {"price": 1}))
    assert column(load(run.folder.submission), "id") == [str(208 - n) for n in range(9)]


def test_of_several_tables_the_one_with_the_target_is_labelled(tmp_path):
    task = save(tmp_path / "task/sales.csv", homes()).parent
    save(task / "cities.csv", [{"city": "Köln", "people": 1}])
    assert "cities.csv" in visible(run_on(task, target="price"))
    with pytest.raises(InputError, match=r"None of 'cities\.csv', 'sales\.csv' has .* 'cost'"):
        run_on(task, target="cost")
    save(task / "older.csv", homes())
    with pytest.raises(InputError, match="each have 'price'"):
        run_on(task, target="price")


@pytest.mark.parametrize("form", ["plain", "wrapped", "zip"])
@pytest.mark.parametrize("ending", [".jpg", ".txt"])
def test_class_folders_are_sealed_and_only_a_files_content_tells_its_class(tmp_path, form, ending):
    task = tmp_path / "task"
    pets(task / "photos" if form == "wrapped" else task, ending=ending)
    write(task / "index.json", "cat/cat0")
    run = run_on(zipped(task) if form == "zip" else task)
    assert (run.task.scoring, run.task.metric) == ("sealed", "accuracy")
    assert scoring.score(run.folder, answer(run), "holdout").value == 1
    assert run.warned("does not get", "index.json")
    shown = str([visible(run), run.table("test")])
    assert "cat" not in shown
    assert "dog" not in shown
    files = list((run.folder.data / "files").iterdir())
    assert [(f.suffix, f.is_symlink(), f.stat().st_nlink) for f in files] == [
        (ending, False, 1)
    ] * 40
    for key in (str, lambda f: f.stat().st_ino, lambda f: (f.stat().st_mtime_ns, f)):
        labels = [file.read_text()[:3] for file in sorted(files, key=key)]
        assert sum(map(str.__ne__, labels, labels[1:])) > 8


@pytest.mark.parametrize("sample", [False, True])
def test_a_test_folder_is_predicted_under_its_own_names(tmp_path, sample):
    task = pets(tmp_path / "task/train").parent
    pets(task / "val", 5, ".JPEG")
    pets(task / "test", 2)
    rows = [{"path": f"test/{c}/{c}{n}.jpg", "label": c} for c in ("cat", "dog") for n in (0, 1)]
    if sample:
        rows = [{"file": row["path"][9:], "kind": row["label"]} for row in rows[::-1]]
        save(task / "sample_submission.csv", [row | {"kind": "cat"} for row in rows])
    run = run_on(task)
    assert len(run.table("train")) == 30
    assert {path[-4:] for path in column(run.table("test"), "path")} == {".jpg"}
    user_format.deliver(run.folder, answer(run))
    assert load(run.folder.submission) == rows


def test_folders_are_not_classes_where_the_user_measures_or_they_are_parts(tmp_path):
    assert run_on(pets(tmp_path / "pets"), maximize=True).task.scoring == "reported"
    for name in ("train_images/1.jpg", "test_images/1.jpg"):
        write(tmp_path / "parts" / name)
    assert run_on(tmp_path / "parts", metric="accuracy").task.scoring == "reported"


def test_beside_other_classes_train_is_a_class(tmp_path):
    write(pets(tmp_path / "task") / "train/1.jpg")
    assert run_on(tmp_path / "task").task.targets[0].classes == ["cat", "dog", "train"]


def test_classes_in_different_formats_are_warned_of(tmp_path):
    for path in list(pets(tmp_path / "task").glob("dog/*")):
        path.rename(path.with_suffix(".png"))
    assert run_on(tmp_path / "task").warned("different formats")


@pytest.mark.parametrize("name", ["id", "image"])
@pytest.mark.parametrize(
    ("place", "cell", "folder"),
    [
        ("images/{n:02}.png", "{n:02}.png", "images"),
        ("images/{n:02}.png", "images/{n:02}.png", ""),
        ("images/{label}/{n}.png", "/home/pets/images/{label}/{n}.png", ""),
        ("images/{label}/{mixed}.png", "{mixed}.png", ""),
    ],
)
def test_a_column_of_paths_keeps_its_files_and_shows_no_label(tmp_path, name, place, cell, folder):
    task, rows = tmp_path / "task", []
    for n, label in enumerate(["cat"] * 20 + ["dog"] * 20 + ["cat", "dog"]):
        words = {"n": n, "label": label, "mixed": hash((n, 1))}
        write(task / place.format(**words), label)
        rows.append({name: cell.format(**words), "label": label})
    save(task / "train.csv", rows[:40])
    save(task / "test.csv", without(rows[40:], "label"))
    save(task / "sample_submission.csv", [row | {"label": "cat"} for row in rows[40:]][::-1])
    save(task / "cameras.csv", [{name: row[name], "camera": "a"} for row in rows])
    run = run_on(task)
    cells = column(run.table("train") + run.table("test"), name)
    assert not set(cells) & set(column(rows, name))
    assert all(each.endswith(".png") and "cat" not in each for each in cells)
    assert column(run.table("cameras"), name) == sorted(cells)
    assert not run.warned("away")
    user_format.deliver(run.folder, answer(run, name, folder))
    assert load(run.folder.submission) == rows[40:][::-1]


def test_paths_that_are_no_id_are_renamed_only_if_they_follow_the_target(tmp_path):
    rows = [row | {"photo": f"{row['id']}.png"} for row in homes()]
    for row in rows[1:]:
        write(tmp_path / "task/photos" / row["photo"], row["size"])
    run = run_on(save(tmp_path / "task/train.csv", rows).parent, target="sold")
    assert all(row["photo"] == f"{row['id']}.png" for row in run.table("test"))
    assert run.warned("no file for '1.png'")
    for row in rows:
        row["photo"] = f"{row['sold']}_{row['id']}.png"
        write(tmp_path / "named/photos" / row["photo"], row["size"])
    save(tmp_path / "named/cameras.csv", [{"id": row["id"], "photo": row["photo"]} for row in rows])
    run = run_on(save(tmp_path / "named/train.csv", rows).parent, target="sold")
    assert not run.warned("away")
    for row in run.table("train") + run.table("test"):
        assert row["photo"][:-4].isdigit()
        assert (run.folder.data / "photos" / row["photo"]).read_text() == row["size"]


def competition(home, name, file, text):
    public = write(home / name / "prepared/public/description.md").parent
    if file.endswith(".zip"):
        with zipfile.ZipFile(public / file, "w") as packed:
            packed.writestr(file.removesuffix(".zip"), text)
    else:
        write(public / file, text)
    return run_on(public, out=home / "run", maximize=True)


@pytest.mark.parametrize(
    ("name", "file"),
    [
        ("text-normalization-challenge-english-language", "en_sample_submission_2.csv.zip"),
        ("text-normalization-challenge-russian-language", "ru_sample_submission_2.csv.zip"),
        ("inaturalist-2019-fgvc6", "kaggle_sample_submission.csv"),
        ("multi-modal-gesture-recognition", "randomPredictions.csv"),
        ("billion-word-imputation", "test_v2.txt.zip"),
        ("with-none", "notes.csv"),
    ],
)
def test_a_sample_under_another_name_is_found_and_a_missing_one_warned_of(tmp_path, name, file):
    run = competition(tmp_path, name, file, '"id","after"\n1,"a b"\n2,"c"\n')
    assert run.task.has_sample == (name != "with-none") != run.warned("no sample submission")


def test_a_zipped_competition_is_asked_for_its_sample_in_the_zip(tmp_path):
    task = write(tmp_path / "stanford-covid-vaccine/description.md").parent
    write(task / "train.json")
    assert run_on(zipped(task)).warned("no sample submission", f"in {task}.zip.")


def test_a_sample_may_start_with_the_prediction(tmp_path):
    text = "Insult,Date,Comment\n{},,You fool\n{},20120618Z,Thanks\n"
    run = competition(tmp_path, "insults", "sample_submission_null.csv", text.format(0, 0))
    file = write(tmp_path / "submission.csv", text.format(0.9, 0.1))
    scoring.check(run.folder, file)
    user_format.deliver(run.folder, file)
    assert run.folder.submission.read_text() == file.read_text()
    with pytest.raises(scoring.InvalidSubmission, match="not a number"):
        scoring.check(run.folder, write(file, text.format(0.9, "")))


@pytest.mark.parametrize("text", ["Id,Category\nb,2\na,1\n", ",Id,Category\n0,b,2\n1,a,1\n"])
def test_a_submission_need_not_have_the_samples_unnamed_index(tmp_path, text):
    run = competition(tmp_path, "iwildcam", "sample_submission.csv", ",Id,Category\n0,a,0\n1,b,0\n")
    scoring.check(run.folder, file := write(tmp_path / "submission.csv", text))
    user_format.deliver(run.folder, file)
    assert [(r["Id"], r["Category"]) for r in load(run.folder.submission)] == [
        ("a", "1"),
        ("b", "2"),
    ]
