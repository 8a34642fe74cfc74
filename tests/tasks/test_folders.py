import zipfile

import pytest
from tasks.made_tasks import column, homes, load, run_on, save, without

from socratic.run.errors import InputError
from socratic.tasks.scoring import score as scoring
from socratic.tasks.sealing import user_format


def write(path, content="x"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content)
    return path


def visible(run):
    return {str(path.relative_to(run.folder.data)) for path in run.folder.data.rglob("*")}


@pytest.fixture
def task(tmp_path):
    return save(tmp_path / "task/train.csv", homes()).parent


def test_private_files_and_runs_stay_out_of_the_data(task):
    for name in ("private/key.csv", ".env", "task.toml", "runs/old/run.json", "docs/.env"):
        write(task / name)
    write(task / "description.md", "Homes by the lake.")
    (task / "key").symlink_to("private/key.csv")
    (task / "loop").symlink_to(task.parent)
    (task / "settings").symlink_to(write(task.parent / ".secrets/token"))
    for _ in range(2):
        run = run_on(task, out=task / "runs/new", target="price")
    assert visible(run) == {"train.csv", "test.csv", "sample_submission.csv", "description.md"}
    assert str(task / "private") in run.task.hidden
    assert "Homes by the lake." in run.task.brief


def test_a_single_files_siblings_are_no_part_of_the_task(task):
    write(task / "diary.txt")
    assert len(visible(run_on(task / "train.csv", out=task / "run", target="price"))) == 3


def test_a_run_folder_that_holds_the_users_data_is_refused(tmp_path):
    table = save(tmp_path / "data/train.csv", homes())
    with pytest.raises(InputError, match="--out"):
        run_on(table, out=tmp_path, target="price")
    assert load(table) == homes()


def test_large_files_are_linked_and_small_ones_copied(task):
    for number in range(201):
        write(task / f"images/{number}.png")
    write(task / "weights.bin", "x" * 6 * 2**20)
    write(task / "small/notes.txt")
    run = run_on(task, target="price")
    assert sorted(run.task.linked) == [str(task / "images"), str(task / "weights.bin")]
    assert (run.folder.data / "images").is_symlink()
    assert not (run.folder.data / "small/notes.txt").is_symlink()
    write(task / "images/.env")
    assert "images/.env" not in visible(run := run_on(task, target="price"))
    assert str(task / "images") not in run.task.linked


def test_other_copies_of_the_labels_are_withheld_and_reported(task):
    save(task / "old/export.tsv", homes(), delimiter="\t")
    save(task / "labels.csv", without(homes(), "day", "city", "size"))
    write(task / "train.pkl")
    with zipfile.ZipFile(task / "download.zip", "w") as archive:
        archive.write(task / "train.csv", "train.csv")
    run = run_on(task, target="price")
    assert len(visible(run)) == 3
    assert run.warned("export.tsv", "labels.csv", "train.pkl", "download.zip")
    assert str(task / "labels.csv") in run.task.hidden


def test_side_files_that_give_the_target_away_are_withheld_or_warned_of(task):
    save(task / "deeds.csv", [{"id": row["id"], "deed": row["sold"] == "yes"} for row in homes()])
    save(task / "sizes.csv", without(homes(), "sold"))
    write(task / "photos/yes/1.png")
    write(task / "photos/no/2.png")
    run = run_on(task, target="sold")
    assert run.warned("does not get 'deeds.csv'")
    assert run.warned("photos/yes")
    assert not run.warned("sizes.csv")


@pytest.mark.parametrize("name", ["{}.png", "img_{:03}.png", "{}/0.png"])
def test_side_files_follow_ids_that_had_to_be_replaced(task, name):
    rows = sorted(homes(), key=lambda row: row["sold"])
    rows = [row | {"id": n} for n, row in enumerate(rows)]
    test = without(homes(9, 1, 1), "sold")
    save(task / "train.csv", rows)
    save(task / "test.csv", test)
    save(task / "sizes.csv", [{"id": row["id"], "size": row["size"]} for row in rows])
    for part, table in [("train", rows), ("test", test)]:
        for row in table:
            write(task / part / name.format(int(row["id"])), row["size"])
    run = run_on(task)
    sizes = {row["id"]: row["size"] for row in run.table("sizes")}
    assert list(sizes) == sorted(sizes)
    for row in run.table("train") + run.table("test"):
        (image,) = run.folder.data.glob("*/" + name.format(int(row["id"])))
        assert int(row["id"]) >= 1000
        assert not image.is_symlink()
        assert image.read_text() == row["size"] == sizes.get(row["id"], row["size"])


def sorted_by_class(task, count=100):
    """Save a train table whose ids follow the target, and so are replaced."""
    rows = sorted(homes(count), key=lambda row: row["sold"])
    rows = [row | {"id": str(n)} for n, row in enumerate(rows)]
    save(task / "train.csv", rows)
    return rows


def test_a_table_for_each_row_has_no_old_id_in_its_name_or_its_cells(task):
    rows = sorted_by_class(task, 120)
    for row in rows:
        save(task / f"series/{row['id']}.csv", [{"id": row["id"], "size": row["size"]}] * 2)
    save(task / "sales_7.csv", without(rows, "sold"))
    run = run_on(task, target="sold")
    for row in run.table("train") + run.table("test"):
        assert run.table(f"series/{row['id']}") == [{"id": row["id"], "size": row["size"]}] * 2
    assert len(list(run.folder.data.glob("series/*"))) == len(run.table("sales_7")) == 120


def test_files_that_ids_name_are_withheld_where_their_folders_are_the_classes(task):
    for row in homes():
        write(task / f"photos/{row['sold']}/{row['id']}.png")
    assert not (run_on(task, target="sold").folder.data / "photos").exists()


@pytest.mark.parametrize("first", ["id", "note"])
def test_a_side_table_with_the_name_of_one_of_ours_keeps_both(task, first):
    save(task / "train.csv", [*sorted_by_class(task), homes(1, 500)[0] | {"sold": ""}])
    save(task / "unlabelled.csv", [{first: "7", "from": "the user"}])
    run = run_on(task, target="sold")
    assert column(run.table("unlabelled"), "size") == column(homes(1), "size")
    assert column(run.table("unlabelled_rows"), "from") == ["the user"]


def test_zipped_labels_are_withheld_even_if_the_zip_is_broken(task):
    with zipfile.ZipFile(task / "answers.zip", "w") as archive:
        archive.write(save(task.parent / "a.csv", without(homes(), "day", "city", "size")), "a.csv")
    packed = (task / "answers.zip").read_bytes()
    (task / "broken.zip").write_bytes(packed.replace(b"PK\x01\x02", b"oops"))
    run = run_on(task, target="price")
    assert not {"answers.zip", "broken.zip"} & visible(run)
    assert run.warned("does not get 'answers.zip'")


def test_a_score_command_gets_the_files_as_they_are(task):
    write(task / "private/score.py")
    run = run_on(task, score_command="python private/score.py", maximize=False)
    assert (run.task.scoring, run.task.metric, run.task.has_sample) == ("command", None, False)
    assert visible(run) == {"train.csv"}
    assert run.table("train") == homes()
    assert "score.py" not in run.task.brief
    with pytest.raises(InputError, match="--maximize or --minimize"):
        run_on(task, score_command="true")


def test_without_labels_scores_are_reported(tmp_path):
    write(tmp_path / "task/description.md", "Pack the circles.")
    task = run_on(tmp_path / "task", maximize=True).task
    assert (task.scoring, task.labelled, task.has_test_rows) == ("reported", False, False)
    assert "score.txt" in task.brief
    assert "reported" in task.notes[0]


def test_reported_scoring_on_a_labelled_table_still_seals(task):
    run = run_on(task, target="price", scoring="reported")
    assert (run.task.scoring, run.task.labelled) == ("reported", True)
    assert "score.txt" in run.task.brief


def sample(names, *keys):
    return [
        dict(zip(names.split(), (*key, *[0] * 5), strict=False)) for key in zip(*keys, strict=True)
    ]


COMPETITIONS = {
    "statoil-iceberg-classifier-challenge": ("train.json.7z", sample("id is_iceberg", "abc")),
    "stanford-covid-vaccine": ("train.json", sample("id_seqpos a b c d e", ["x_0", "x_1", "y_0"])),
    "ventilator-pressure-prediction": ("train.csv", sample("id pressure", "123")),
    "nfl-player-contact-detection": ("train_labels.csv", sample("contact_id contact", "abc")),
    "smartphone-decimeter-2022": (
        "train/trip/ground_truth.csv",
        sample("tripId UnixTimeMillis LatitudeDegrees LongitudeDegrees", "aab", "121"),
    ),
}


def competition(home, name):
    data, rows = COMPETITIONS[name]
    public = write(home / name / "prepared/public/description.md", "A competition.").parent
    write(public.parent / "private/answers.csv")
    save(public / data, [row | {"pressure": row["price"]} for row in without(homes(), "size")])
    file = save(public / "sample_submission.csv", rows)
    if data.endswith(".7z"):
        from py7zr import SevenZipFile

        with SevenZipFile(public / "sample_submission.csv.7z", "w") as archive:
            archive.write(file, file.name)
        file.unlink()
    return public


@pytest.mark.parametrize("name", COMPETITIONS)
def test_an_mle_bench_folder_runs_as_it_is(tmp_path, name):
    public = competition(tmp_path, name)
    run = run_on(public, out=tmp_path / "run")
    assert (run.task.scoring, run.task.maximize) == ("reported", name.startswith("nfl"))
    assert run.task.hidden == [str(public.parent / "private")]
    assert COMPETITIONS[name][0] in visible(run)
    rows = run.table("sample_submission")
    last = list(rows[0])[-1]
    rows = [row | {last: f"0.{n}"} for n, row in enumerate(rows)]
    file = save(tmp_path / "submission.csv", rows[::-1])
    scoring.check(run.folder, file)
    user_format.deliver(run.folder, file)
    assert load(run.folder.submission) == rows
    for bad in (rows[1:], [*rows[1:], rows[0] | {last: "nan"}], without(rows, last)):
        with pytest.raises(scoring.InvalidSubmission):
            scoring.check(run.folder, save(file, bad))


def test_a_competition_is_sealed_once_the_user_says_how_to_split_it(tmp_path):
    public = competition(tmp_path, "ventilator-pressure-prediction")
    save(public / "test.csv", without(homes(3), "size"))
    run = run_on(public.parent.parent, metric="mae", group="day")
    assert (run.task.scoring, run.task.targets[0].name) == ("sealed", "pressure")
    assert not set(column(run.table("train"), "day")) & {
        row["day"] for row in run.table("test") if row["day"] not in column(homes(3), "day")
    }


@pytest.mark.parametrize("name", ["test (1).csv", "Test - Copy.csv", "test copy 2.csv"])
def test_a_second_download_of_the_test_table_is_the_test_table(task, name):
    save(task / name, without(homes(9, first=900), "price"))
    assert run_on(task, target="price").task.has_test_rows


@pytest.mark.parametrize("given", ["project", "project.zip"])
def test_tables_may_lie_in_a_folder_beside_the_readme(tmp_path, given):
    save(tmp_path / "project/data/train.csv", homes())
    save(tmp_path / "project/data/test.csv", without(homes(9, first=900), "price"))
    write(tmp_path / "project/README.md", "Homes by the lake.")
    with zipfile.ZipFile(tmp_path / "project.zip", "w") as archive:
        for path in (tmp_path / "project").rglob("*.*"):
            archive.write(path, path.relative_to(tmp_path))
    task = run_on(tmp_path / given, out=tmp_path / "run", target="price").task
    assert task.has_test_rows and "Homes by the lake." in task.brief
