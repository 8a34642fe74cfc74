import gzip
import json
import random
import re
import zipfile
from datetime import date

import pytest
from tasks.made_tasks import column, homes, load, run_on, run_rows, save

from socratic.run.errors import InputError
from socratic.tasks.reading import reading
from socratic.tasks.reading.dates import read_times
from socratic.tasks.reading.reading import read_table
from socratic.tasks.scoring.score import constant_scores
from socratic.tasks.sealing.labels import class_indexes

ROWS = [row | {name: str(float(row[name])) for name in ("size", "price")} for row in homes(40)]
TYPED = [row | {name: float(row[name]) for name in ("size", "price")} for row in ROWS]


def text(separator=",", above="", encoding="utf-8", end="\n", change=str):
    def write(path):
        content = save(path, ROWS, delimiter=separator).read_text(encoding="utf-8")
        path.write_bytes((above + change(content)).replace("\n", end).encode(encoding))

    return write


def commas(content):
    return re.sub(r"(\d)\.(\d)", r"\1,\2", content)


def workbook(path):
    from openpyxl import Workbook

    book = Workbook()
    book.active.append(["Read me"])
    sheet = book.create_sheet("Homes")
    for row in [["Homes sold"], [], [None, *TYPED[0]]]:
        sheet.append(row)
    for row in TYPED:
        sheet.append([None, *(row | {"day": date.fromisoformat(row["day"])}).values()])
    book.save(path)


def parquet(path):
    from pyarrow import Table, parquet

    parquet.write_table(Table.from_pylist(TYPED), path)


def zipped(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.write(save(path.with_name("plain.csv"), ROWS), "homes.csv")


FORMS = {
    "semicolons.csv": text(";"),
    "tabs.tsv": text("\t"),
    "bars.txt": text("|"),
    "carets.txt": text("^"),
    "decimal commas.csv": text(";", change=commas),
    "quoted commas.csv": text(change=lambda x: re.sub(r"(\d+)\.(\d+)", r'"\1,\2"', x)),
    "thousands.csv": text(";", change=lambda x: re.sub(r"(\d)(\d{3},)", r"\1.\2", commas(x))),
    "thousands commas.csv": text(change=lambda x: re.sub(r"(\d)(\d{3}\.\d+)", r'"\1,\2"', x)),
    "bom.csv": text(encoding="utf-8-sig", end="\r\n"),
    "unicode.txt": text("\t", encoding="utf-16", end="\r\n"),
    "windows.csv": text(encoding="cp1252"),
    "old mac.csv": text(end="\r"),
    "sep line.csv": text(";", above="sep=;\n", encoding="utf-8-sig"),
    "title.csv": text(above="Homes, sold\nExported 2024\n\n"),
    "padded title.csv": text(";", above="Homes;;;;;\n;;;;;\n"),
    "empty rows.csv": text(change=lambda x: x.replace("\n", "\n\n,,,,,\n")),
    "last separator.csv": text(change=lambda x: x.replace("\n", ",\n")),
    "spaced.csv": text(";", change=lambda x: x.replace(";", "; ")),
    "spaced names.csv": text(change=lambda x: x.replace("sold,price", " sold ,price\xa0")),
    "spelt labels.csv": text(change=lambda x: x.replace(",yes,", ", YES ,", 3)),
    "footer.csv": text(change=lambda x: x + "\n(40 rows)\n"),
    "units.csv": text(change=lambda x: x.replace("price\n", "price\n,,,m2,,$\n")),
    "total.csv": text(change=lambda x: x + "Total,,,61000.5,,180000\n"),
    "book.xlsx": workbook,
    "columns.parquet": parquet,
    "lines.jsonl": lambda path: path.write_text("\n".join(map(json.dumps, TYPED))),
    "records.json": lambda path: path.write_text(json.dumps(TYPED, indent=1)),
    "packed.csv.gz": lambda p: p.write_bytes(gzip.compress(save(p, ROWS).read_bytes())),
    "packed.csv.zip": zipped,
}


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return run_rows(tmp_path_factory.mktemp("clean"), ROWS, target="sold", metric="log_loss")


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_clean_files_tables_and_scores(tmp_path, clean, name):
    FORMS[name](tmp_path / name)
    other = run_on(tmp_path / name, target="SOLD", metric="log_loss")
    for table in ("train", "test", "sample_submission"):
        assert other.table(table) == clean.table(table)
    assert constant_scores(other.folder) == constant_scores(clean.folder)


def test_cells_reach_the_scientist_as_written(tmp_path):
    odd = ["NA", "None", "007", "1.50", " padded ", "", 'a "b", c', "two\nlines", "=1+1", "1,2"]
    rows = [row | {"note": odd[n % 10]} for n, row in enumerate(homes())]
    run = run_rows(tmp_path, rows, target="price", metric="mae")
    for row in run.table("train") + run.table("test"):
        assert row.items() <= rows[int(row["id"]) - 1].items()


@pytest.mark.parametrize("separator", ",;\t|")
def test_any_cells_survive_any_separator(tmp_path, separator):
    draw = random.Random(separator)
    for _ in range(40):
        names = "abcd"[: draw.randint(2, 4)]
        rows = [
            {
                name: "x" + "".join(draw.choices("xyé ,;|\t\"'\\\n", k=draw.randrange(4)))
                for name in names
            }
            for _ in range(30)
        ]
        table = read_table(save(tmp_path / "table.csv", rows, delimiter=separator))
        assert list(table.rows()) == [list(row.values()) for row in rows]


def read(tmp_path, content, name="table.csv"):
    (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return read_table(tmp_path / name)


@pytest.mark.parametrize(
    ("content", "rows"),
    [
        ("a;b\n1,234;x\n", [["1.234", "x"]]),
        ("a;b\n1,234;0.5\n", [["1,234", "0.5"]]),
        ("a\tb\n1,234\t0,125\n", [["1.234", "0.125"]]),
        ("a\tb\n1,234\tx\n", [["1,234", "x"]]),
        ("a;b\n1.234;2,5\nNA;\n", [["1234", "2.5"], ["NA", ""]]),
        ('a,b\n"1,2",0.5\n', [["1,2", "0.5"]]),
        ("a;b\n1,5;01.02.2024\nx;02.02.2024\n", [["1,5", "01.02.2024"], ["x", "02.02.2024"]]),
        ("a,b\n1,x,y\n2,z,w\n", [["1", "x", "y"], ["2", "z", "w"]]),
        ("a;b\n#DIV/0!;x\n0,5;y\n", [["#DIV/0!", "x"], ["0.5", "y"]]),
        ('a,b\n1,"Big" house\n2,5" nail\n', [["1", "Big house"], ["2", '5" nail']]),
        ('a, b\n1,"x, y"\n2, z\n', [["1", "x, y"], ["2", "z"]]),
        ("a;b\n1,5;x,y\n", [["1.5", "x,y"]]),
        ("a, b, c\n1, x, \n2, y, 3\n", [["1", "x", ""], ["2", "y", "3"]]),
        ("a,b\n1,2\na,b\n3,4\n", [["1", "2"], ["3", "4"]]),
        ("a,b\n1,\n2,\n3,4\n", [["1", ""], ["2", ""], ["3", "4"]]),
        (",a,b\nx,u,v\ny,u,v\n", [["x", "u", "v"], ["y", "u", "v"]]),
        ("Homes, 2024\n\na,b\n1,2\n3,4\n", [["1", "2"], ["3", "4"]]),
    ],
)
def test_a_doubtful_file_is_read_by_its_own_evidence(tmp_path, content, rows):
    assert list(read(tmp_path, content).rows()) == rows


def test_an_odd_first_or_last_row_is_still_data(tmp_path):
    content = "kind,size\nflat,unknown\n" + "Total,5\nflat,7\n" * 9 + "Total,6\n"
    assert len(read(tmp_path, content)) == 20


def test_numbers_typed_as_text_in_a_workbook_lose_their_decimal_commas(tmp_path):
    from openpyxl import Workbook

    book = Workbook()
    for row in [["a", "b"], [1, "2,5"]]:
        book.active.append(row)
    book.save(tmp_path / "book.xlsx")
    assert read_table(tmp_path / "book.xlsx").row(0) == ["1", "2.5"]


def test_json_lines_may_have_different_keys(tmp_path):
    table = read(tmp_path, '{"a": 1}\n\n{"b": [1, 2], "a": null}\n', "rows.jsonl")
    assert list(table.rows()) == [["1", ""], ["", "[1, 2]"]]


@pytest.mark.parametrize(
    ("content", "name", "cause"),
    [
        ("", "t.csv", "is empty"),
        ("\n ,\n", "t.csv", "is empty"),
        ("a,b\n1,2\n1,2\n3,4,5\n", "t.csv", "Line 4 .* 3 cells"),
        ("a,b,c\n1,2,3\n1,2,3\n4,5", "t.csv", "Line 4 .* 2 cells"),
        ('a,b\n1,2\n1,"x\n2,y\n3,z\n4,w\n', "t.csv", "Line 3 .* opens a quote"),
        ("a,a\n1,2\n", "t.csv", "2 columns named 'a'"),
        (b"\x89PNG\0\0\0\r" + bytes(range(256)), "t.csv", "is a picture"),
        ("a,b\n1,2\n".encode("utf-16-le"), "t.csv", "zero byte.* --encoding"),
        ("a,b\n東京、,1\n".encode("cp932"), "t.csv", "not UTF-8 .* --encoding"),
        ("a   b   c\n1   x   2\n2       3\n3   y   4\n", "t.txt", "Line 3 .* spaces align"),
        ("0,0,1.5\n1,0,2.5\n", "t.csv", "--no-header"),
        ("@relation r\n@attribute a real\n@data\n{0 1}\n", "t.arff", "sparse"),
        (b"PK\x03\x04broken", "t.xlsx", "Cannot read t.xlsx"),
        (b"PAR1broken", "t.parquet", "Cannot read t.parquet"),
        (b"\xd0\xcf\x11\xe0", "t.xls", "Cannot read t.xls"),
        ('{"a": 1}\n{"a": \n', "t.jsonl", "Line 2"),
    ],
)
def test_an_unreadable_file_names_the_cause(tmp_path, content, name, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, content, name)


def test_a_file_beyond_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(reading._LARGEST + 1)
    with pytest.raises(InputError, match="too large"):
        read_table(tmp_path / "huge.csv")


@pytest.mark.parametrize("spell", ["${:,.2f}".format, "{:,.2f} €".format, "{:,.2f}".format])
def test_a_target_of_amounts_becomes_plain_numbers(tmp_path, spell):
    rows = [row | {"price": spell(float(row["price"]))} for row in homes()]
    for row in run_rows(tmp_path, rows, target="price").table("train"):
        assert row["price"] == homes()[int(row["id"]) - 1]["price"]


def targets(tmp_path, cells, **settings):
    """What the Scientist gets for each cell of a target."""
    rows = [{"n": n, "y": cells[n % len(cells)]} for n in range(200)]
    train = run_rows(tmp_path, rows, target="y", **settings).table("train")
    return {cells[int(row["n"]) % len(cells)]: row["y"] for row in train}


@pytest.mark.parametrize(
    "amounts",
    [
        {" $(1,250.00)": "-1250.00", " $ -   ": "0", " $3,000.50 ": "3000.50", "($2.00)": "-2.00"},
        {"-1.250,50 €": "-1250.50", " - € ": "0", "7,25- €": "-7.25"},
        {"2%": "2", "12.5 %": "12.5", "0": "0"},
    ],
)
def test_a_target_in_an_accounting_format_is_read(tmp_path, amounts):
    assert targets(tmp_path, list(amounts), metric="mae") == amounts


@pytest.mark.parametrize(
    ("cells", "metric"),
    [
        (["2%", "0.02"], "mae"),
        (["$2", "3 €"], "mae"),
        (["3.1", "3.10", "3.9"], "accuracy"),
        (["3.1", "3.10", "3.9"], None),
    ],
)
def test_target_values_that_would_be_confused_are_named(tmp_path, cells, metric):
    with pytest.raises(InputError, match=re.escape(f"{cells[0]!r}, {cells[1]!r}")):
        targets(tmp_path, cells, metric=metric)


@pytest.mark.parametrize(
    ("cells", "merged"),
    [
        (["AA", "Aa", "aa"], {}),
        (["AA"] * 16 + ["Aa"] * 3 + ["aa"], {}),
        (["v3.1", "3.1", "3.10"], {}),
        (["Yes", "Yes", "yes", "No"], {"yes": "Yes"}),
        (["Cat"] * 12 + ["cat", "Dog", "Dog", "Dog "], {"cat": "Cat", "Dog ": "Dog"}),
        (["1", "1", "1.0", "2"], {"1.0": "1"}),
    ],
)
def test_similar_labels_merge_only_where_one_is_a_slip(tmp_path, cells, merged):
    assert targets(tmp_path, cells, metric="accuracy") == {c: merged.get(c, c) for c in cells}


def test_classes_that_differ_in_case_are_scored_apart():
    found = class_indexes(["aa", "AA", " Aa", "aA", "BB", "1.0"], ["AA", "Aa", "aa", "bb", "1"])
    assert found.tolist() == [2, 0, 1, -1, 3, 4]


def test_the_users_test_rows_are_spelt_as_the_labelled_ones(tmp_path):
    rows = [row | {"city": "Lyon", "built": row["day"]} for row in homes()]
    save(tmp_path / "task/train.csv", rows, delimiter=";")
    new = {"id": "500", "day": "25/03/2024", "city": "LYON ", "size": "2.345", "sold": "no, never"}
    save(tmp_path / "task/test.csv", [new | {"built": "old"}], delimiter=";")
    run = run_on(tmp_path / "task", target="price")
    (found,) = load(run.folder.full_data / "test.csv")
    assert found == new | {"day": "2024-03-25", "city": "Lyon", "built": "old"}
    assert run.warned("'old' in 'built'", "left as it is")


def test_a_target_whose_mark_is_in_doubt_is_refused(tmp_path):
    rows = [{"x": n, "y": f"{n + 1},250"} for n in range(30)]
    with pytest.raises(InputError, match="ambiguous: '1,250'"):
        run_rows(tmp_path, rows, target="y", metric="mae")


@pytest.mark.parametrize(
    "form",
    [
        *("%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%y", "%d-%m-%Y %H:%M"),
        *("%b %d, %Y", "%d %B %Y", "%d-%b-%y", "%Y-%m-%dT%H:%M:%SZ", "%m/%d/%Y %I:%M %p"),
    ],
)
def test_usual_date_spellings_give_the_same_split(tmp_path, form):
    rows = [row | {"day": date.fromisoformat(row["day"]).strftime(form)} for row in homes()]
    splits = [
        column(run_rows(tmp_path, each, target="price", time="day").table("train"), "size")
        for each in (homes(), rows)
    ]
    assert splits[0] == splits[1]


@pytest.mark.parametrize(
    "cells",
    [
        ["2024-01-01T09:00+02:00", "2024-01-01T08:00Z"],
        ["12.2023", "01.2024"],
        ["2023 Q4", "2024 Q1"],
        ["01/01/2024", "01/02/2024"],
        ["9", "10"],
    ],
)
def test_times_are_ordered_by_meaning(cells):
    early, late = read_times(cells, "day")
    assert early < late


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["01/02/2024", "02/01/2024"], "day or the month first"),
        (["13/01/2024", "01/13/2024"], "no date like the others"),
        (["2024-01-01", "soon"], "'soon'"),
        (["2024-01-01", ""], "empty cell"),
        (["March", "May"], "'March'"),
    ],
)
def test_times_that_cannot_be_ordered_name_the_cause(cells, cause):
    with pytest.raises(InputError, match=cause):
        read_times(cells, "day")
