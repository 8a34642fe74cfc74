"""Tables in code pages, without a header, aligned, in other programs' formats, or too long."""

import shutil
import unicodedata
from pathlib import Path

import pytest
from tasks.made_tasks import column, homes, load, run_on, save, without

from socratic.run.errors import InputError
from socratic.run.settings import Settings
from socratic.tasks.reading import delimited
from socratic.tasks.reading.reading import read_table
from socratic.tasks.sealing import user_format

TABLES = Path(__file__).parents[1] / "data/tables"


def read(tmp_path, content, name="table.csv", **options):
    (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return read_table(tmp_path / name, **options)


@pytest.mark.parametrize(
    ("encoding", "shown", "right"),
    [
        ("cp1250", "£ódŸ", "Łódź"),
        ("cp1252", "città", "São Paulo"),
        ("cp1254", "þehir", "İstanbul"),
        ("gb2312", "Å®", "女"),
    ],
)
def test_a_code_page_is_warned_of_until_it_is_named(tmp_path, encoding, shown, right):
    path = Path(shutil.copy(TABLES / f"{encoding}.csv", tmp_path))
    assert run_on(path, target="price").warned(repr(shown), "--encoding")
    named = run_on(path, target="price", encoding=encoding)
    assert any(right in row.values() for row in named.table("train"))
    assert not named.warned("--encoding")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-16", "utf-32"])
@pytest.mark.parametrize("word", ["Größe", "café", "€", "m²", "it’s"])
def test_one_western_word_is_read_wherever_it_stands(tmp_path, word, encoding):
    for rows in (0, 300):
        content = "BMI,note\n" + f"1,{'x' * 999}\n" * rows + f"2,{word}"
        table = read(tmp_path, content.encode(encoding))
        assert table.row(-1) == ["2", word]
        assert [repr(word) in line for line in table.warnings] == [True] * (encoding == "cp1252")


def labelled_in(tmp_path, encoding, labels, name="sold"):
    rows = [row | {"city": "Ames", name: labels[n % 2]} for n, row in enumerate(homes())]
    if name == "id":
        rows = [row | {"id": f"{row['id']}-{n}"} for n, row in enumerate(rows)]
    return save(tmp_path / "table.csv", rows, encoding)


@pytest.mark.parametrize(
    ("encoding", "labels", "name"),
    [
        ("cp1253", ["ναι", "όχι"], "sold"),
        ("cp1250", ["mały", "duży"], "sold"),
        ("cp1250", ["Gdańsk", "Wrocław"], "id"),
        ("cp1250", ["Plzeň", "Brno"], "sold"),
        ("cp1250", ["Poznań", "Opole"], "sold"),
        ("cp1250", ["Győr", "Eger"], "sold"),
        ("cp1250", ["město", "ves"], "sold"),
        ("cp1254", ["Eskişehir", "Ankara"], "sold"),
        ("cp1251", ["да", "нет"], "sold"),
        ("cp1254", ["evet", "hayır"], "sold"),
    ],
)
def test_labels_or_ids_in_another_code_page_are_refused_until_it_is_named(
    tmp_path, encoding, labels, name
):
    path = labelled_in(tmp_path, encoding, labels, name)
    with pytest.raises(InputError, match=f"--encoding {encoding}") as refusal:
        run_on(path, target="sold")
    word = next(label for label in labels if label in str(refusal.value) and not label.isascii())
    assert word.encode(encoding).decode("cp1252") in str(refusal.value)
    named = run_on(path, target="sold", encoding=encoding).table("train")
    assert {row[name].partition("-")[0] for row in named} == set(labels)


@pytest.mark.parametrize(
    "labels",
    [
        *("Sí No", "Sì No", "año niño", "très bien", "groß klein", "não sim", "Tromsø Bodø"),
        *("£10 £20", "però così", "œuf sœur", "milhões mil", "Ísafjörður Reykjavík"),
    ],
)
def test_western_labels_need_no_flag(tmp_path, labels):
    run = run_on(labelled_in(tmp_path, "cp1252", labels.split()), target="sold", metric="f1")
    assert set(run.task.targets[0].classes) == set(labels.split())


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "GIF", "BMP", "TIFF", "WEBP", "PDF"])
def test_a_picture_or_a_pdf_is_not_told_to_change_its_encoding(tmp_path, kind):
    from PIL import Image

    Image.new("RGB", (8, 8)).save(path := tmp_path / f"scan.{kind.lower()}", kind)
    with pytest.raises(InputError, match=r"is a (picture|PDF), not a table") as refusal:
        run_on(path, target="price")
    assert "encoding" not in str(refusal.value)


def test_a_named_encoding_leaves_unicode_files_alone(tmp_path):
    assert read(tmp_path, "a,b\n1,Łódź\n", encoding="cp1250").row(0) == ["1", "Łódź"]


def test_a_side_table_in_a_code_page_has_the_words_of_the_labelled_one(tmp_path):
    save(tmp_path / "task/train.csv", [row | {"city": "Łódź"} for row in homes()], "cp1250")
    save(tmp_path / "task/towns.csv", [{"city": "Łódź", "people": "650000"}], "cp1250")
    assert run_on(tmp_path / "task", target="price").warned("towns.csv", "'£ódŸ'")
    named = run_on(tmp_path / "task", target="price", encoding="cp1250")
    assert named.table("towns")[0]["city"] == named.table("train")[0]["city"] == "Łódź"


def test_a_description_in_a_code_page_is_warned_of_until_it_is_named(tmp_path):
    (tmp_path / "task").mkdir()
    (tmp_path / "task/description.md").write_text("Цена дома", "cp1251")
    assert run_on(tmp_path / "task", maximize=True).warned("description.md", "'Öåíà'", "--encoding")
    assert "Цена дома" in run_on(tmp_path / "task", maximize=True, encoding="cp1251").task.brief


def test_utf16_without_a_mark_is_read_once_it_is_named(tmp_path):
    content = "a,b\n1,Łódź\n".encode("utf-16-be")
    with pytest.raises(InputError, match=r"--encoding.*UTF-16 without a byte-order mark"):
        read(tmp_path, content)
    assert read(tmp_path, content, encoding="utf-16-be").row(0) == ["1", "Łódź"]


@pytest.mark.parametrize("named", ["utf-16-le", "utf-16", "utf-32-be"])
def test_naming_utf16_leaves_a_file_of_single_bytes_as_it_was(tmp_path, named):
    assert read(tmp_path, b"a,b\n1,2\n", encoding=named).names == ["a", "b"]
    western = read(tmp_path, "a,b\n1,café\n".encode("cp1252"), encoding=named)
    assert western.row(0) == ["1", "café"] and "'café'" in western.warnings[0]


def test_a_file_that_mixes_encodings_shows_a_garbled_word(tmp_path):
    assert "'KÃ¶ln'" in read(tmp_path, "a,b\n1,Köln\n".encode() + b"2,\xe9t\xe9\n").warnings[0]


@pytest.mark.parametrize("name", ["polish", "base64"])
def test_an_unknown_encoding_is_refused(name):
    with pytest.raises(InputError, match=r"--encoding .* such as cp1250"):
        Settings(encoding=name)


def test_a_table_without_a_header_keeps_its_first_row_with_the_flag(tmp_path):
    path = TABLES / "no_header.csv"
    for target in (None, "2"):
        with pytest.raises(InputError, match="--no-header"):
            run_on(path, tmp_path / "run", target=target)
    table = read_table(path, header=False)
    assert table.names == ["1", "2", "3"]
    assert list(table.rows()) == [line.split(",") for line in path.read_text().split()]


@pytest.mark.parametrize(
    ("content", "headerless"),
    [
        ("5.1,3.5,setosa\n4.9,3.0,virginica\n", True),
        ("ham,See you\nspam,Win now\nham,Yes\n", True),
        ("1999,rain\n2000,sun\n", True),
        ("land,2019,2020\nPeru,1.5,2\nChad,3,4\n", False),
        ("0,1,2\n5,1,2.5\n0,3,4\n", False),
        (",0,1\n0,1.5,2\n1,3,4\n", False),
        ("400,410,fat\n1,2,3\n4,5,6\n", False),
    ],
)
def test_a_first_row_of_data_is_warned_of(tmp_path, content, headerless):
    assert any("--no-header" in line for line in read(tmp_path, content).warnings) == headerless


def test_test_rows_without_a_header_skip_the_targets_column(tmp_path):
    (tmp_path / "task").mkdir()
    (tmp_path / "task/train.csv").write_text("".join(f"{n}.5,{n % 7},x\n" for n in range(30)))
    (tmp_path / "task/test.csv").write_text("99,y\n")
    rows = run_on(tmp_path / "task", target="1", header=False).table("test")
    assert ("99", "y") in [(row["2"], row["3"]) for row in rows]


@pytest.mark.parametrize("name", ["aligned.txt", "plots.arff", "plots.xls", "plots.ods"])
def test_other_formats_give_the_same_cells(name):
    table, plain = read_table(TABLES / name), read_table(TABLES / "cp1252.csv")
    for each in ("area", "price"):
        assert list(map(float, table.column(each))) == list(map(float, plain.column(each)))
    assert (table.column("area")[0], table.warnings) == ("90", [])


@pytest.mark.parametrize(
    ("content", "rows"),
    [
        ("city      size\nNew York    10\nAmes         7\n", [["New York", "10"], ["Ames", "7"]]),
        ("  a     b\n" + "  1   2,5\n" * 20, [["1", "2.5"]] * 20),
        ('a  b\n1  "x y"\n22 z\n', [["1", "x y"], ["22", "z"]]),
        ("a b c\n1  3\n4 5 6\n", [["1", "", "3"], ["4", "5", "6"]]),
        (
            "% c\n@RELATION r\n@attribute 'a b' string\n@attribute c{x,y}\n\n@DATA\n"
            "'it\\'s, 5%', x % note\n%\n?,'?'\n",
            [["it's, 5%", "x"], ["", "?"]],
        ),
    ],
)
def test_aligned_and_arff_cells_are_kept_whole(tmp_path, content, rows):
    assert list(read(tmp_path, content, "table.txt").rows()) == rows


@pytest.mark.parametrize("cell", [r"C:\pets\cat\{}.png", "room {}", "room  {}", "12:{}", "a~{}"])
def test_one_column_is_not_split_at_a_mark_that_its_header_lacks(tmp_path, cell):
    cells = [cell.format(n) for n in range(10, 50)]
    table = read(tmp_path, "\n".join(["id", *cells]))
    assert (table.names, table.column("id")) == (["id"], cells)


@pytest.mark.parametrize("title", ["", "Sales\n\n", "# Sales by day\n"])
@pytest.mark.parametrize("mark", [":", " ", "   "])
def test_a_mark_that_the_header_has_too_is_a_separator(tmp_path, title, mark):
    table = read(tmp_path, f"{title}a{mark}b\n" + f"1{mark}2\n" * 40)
    assert (table.names, table.row(0)) == (["a", "b"], ["1", "2"])


def test_a_header_may_be_a_comment_as_numpy_writes_it(tmp_path):
    table = read(tmp_path, "# Sales\n# a b\n" + "1 2\n" * 40)
    assert (table.names, len(table)) == (["a", "b"], 40)


def test_full_width_numbers_are_numbers_and_texts_stay(tmp_path):
    table = read(tmp_path, "a,b\n－１．５,３丁目\n2,５\n")
    assert list(table.rows()) == [["-1.5", "３丁目"], ["2", "５"]]


def test_separate_accents_are_joined_unless_a_side_table_shares_the_column(tmp_path):
    apart = unicodedata.normalize("NFD", "Köln")
    rows = [row | {apart: apart, "city": apart} for row in homes()]
    save(tmp_path / "task/cities.csv", [{"city": apart, "people": 1}])
    save(tmp_path / "task/export.csv", rows)  # It is withheld, and so shares nothing.
    run = run_on(save(tmp_path / "task/train.csv", rows).parent, target="price")
    seen = {(row["Köln"], row["city"]) for row in run.table("train") + run.table("test")}
    assert seen == {("Köln", apart)}


def test_a_sample_that_names_its_rows_with_separate_accents_is_followed(tmp_path):
    cities = [unicodedata.normalize("NFD", city) for city in ("Köln", "Zürich")]
    task = save(tmp_path / "task/train.csv", without(homes(), "id")).parent
    save(task / "test.csv", [{"city": city, "size": 5} for city in cities])
    save(task / "sample_submission.csv", [{"city": city, "price": 0} for city in cities[::-1]])
    run = run_on(task)
    user_format.deliver(run.folder, run.submit(lambda row: {"price": len(row["city"])}))
    assert [list(row.values()) for row in load(run.folder.submission)] == [
        [cities[1], "6"],
        [cities[0], "4"],
    ]


def test_times_that_may_be_a_spreadsheets_day_numbers_are_warned_of(tmp_path):
    for first, warned in [(45_000, True), (1, False)]:
        rows = [row | {"day": first + n} for n, row in enumerate(homes())]
        run = run_on(save(tmp_path / "homes.csv", rows), target="price", time="day")
        assert run.warned("spreadsheet's day numbers") == warned


def test_ids_written_with_a_point_still_pair_with_the_sample_and_side_tables(tmp_path):
    rows = [{"id": f"{n}.0", "x": n % 3, "kind": "ab"[n > 20]} for n in range(1, 45)]
    task = save(tmp_path / "task/train.csv", rows[:40]).parent
    save(task / "test.csv", without(rows[40:], "kind"))
    save(task / "sample_submission.csv", [{"id": n, "kind": "a"} for n in (44, 43, 42, 41)])
    save(task / "more.csv", [{"id": n, "was": n} for n in range(1, 45)])
    run = run_on(task)
    was = {row["id"]: row["was"] for row in run.table("more")}
    assert all(int(was[row["id"]]) % 3 == int(row["x"]) for row in run.table("train"))
    user_format.deliver(run.folder, run.submit(lambda row: {"kind": "a"}))
    assert column(load(run.folder.submission), "id") == ["44", "43", "42", "41"]


@pytest.mark.parametrize("spell", [str, int, float])
@pytest.mark.parametrize("refit", [False, True])
def test_ids_are_delivered_as_the_user_wrote_them(tmp_path, spell, refit):
    run = run_on(TABLES / "padded_ids", tmp_path / "run", target="price")
    data = run.folder.full_data if refit else run.folder.data
    rows = [{"id": spell(row["id"]), "price": row["area"]} for row in load(data / "test.csv")]
    user_format.deliver(run.folder, save(tmp_path / "submission.csv", rows))
    test, given = load(TABLES / "padded_ids/test.csv"), load(run.folder.submission)
    assert column(given, "id") == column(test, "id")
    assert column(given, "price") == column(test, "area")


@pytest.mark.parametrize("row", ["1,2\n", '"1","2"\r\n', "1,2\r"])
def test_too_many_rows_are_refused_before_any_is_kept(tmp_path, monkeypatch, row):
    monkeypatch.setattr("socratic.tasks.reading.table.MOST_ROWS", 50)
    assert len(read(tmp_path, "a,b\n" + '1,"x\nx\nx\nx\nx"\n\n,\n,\n,\n,\n' * 50)) == 50
    monkeypatch.delattr(delimited, "table_from_rows")
    with pytest.raises(InputError, match="over 50 rows"):
        read(tmp_path, "a,b\n" + row * 200)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
def test_a_task_toml_is_read_as_any_editor_saves_it(tmp_path, encoding):
    (tmp_path / "task.toml").write_text('target = "Größe"\r\n', encoding)
    assert Settings().for_task(tmp_path).target == "Größe"
