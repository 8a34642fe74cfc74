"""A new row means what it meant in training: reading it, and converting it by the schema."""

import csv
import random
from datetime import datetime, timedelta
from pathlib import Path
from types import SimpleNamespace
from zoneinfo import ZoneInfo

import pandas as pd
import pytest

from socratic.run.errors import InputError
from socratic.tasks.new_rows import read_new_rows
from socratic.tasks.reading.dates import times_after
from socratic.tasks.reading.reading import read_frame, read_table
from socratic.tasks.reading.table import Table, unpack
from socratic.tasks.schema import Schema, learn_schema
from socratic.tasks.spelling import Speller

MOMENTS = [datetime(2023, 1, 1, 3) + timedelta(hours=77 * n) for n in range(200)]
SMALL = [f"{1 + n / 7:.2f}" for n in range(60)]  # 1 to 9.4
LARGE = [str(10_000 + 1234 * n) for n in range(60)]
PARIS = [at.replace(tzinfo=ZoneInfo("Europe/Paris")).isoformat() for at in MOMENTS]


def days(form):
    return [moment.strftime(form) for moment in MOMENTS]


def converted(training, new, separator=",", header=True, encoding=None):
    """The rows that the code gets for a new file or DataFrame, and what the user is told."""
    count = 3 * max(map(len, training.values()))
    with Path("train.csv").open("w", newline="") as file:
        rows = ([n, *(cells[n % len(cells)] for cells in training.values())] for n in range(count))
        csv.writer(file, delimiter=separator).writerows([["id", *training], *rows])
    train, names = read_table(Path("train.csv")), list(training)
    learn_schema(train, train.names).save(Path("schema.json"))
    schema = Schema.load(Path("schema.json"))
    if not isinstance(new, pd.DataFrame):
        Path("new.csv").write_bytes(new.encode() if isinstance(new, str) else new)
        new = Path("new.csv")
    task = SimpleNamespace(columns=train.names, key="id", targets=[])
    new = read_new_rows(new, task, schema, names, key="id", encoding=encoding, header=header)
    speller = Speller(new.table, schema, names)
    rows = list(map(unpack, new.in_place(speller.rows(), b"no answer")))
    return rows, "\n".join(new.table.warnings + speller.remarks(names))


def cells(known, given, separator=",", trained_with=","):
    lines = "".join(f'{n}{separator}"{cell}"\n' for n, cell in enumerate(given))
    rows, said = converted({"c": known}, f"id{separator}c\n{lines}", trained_with)
    return [cell for (cell,) in rows], said


@pytest.mark.parametrize(
    ("known", "given", "expected"),
    [
        (["Lyon", "Nice"], ["LYON ", " nice"], ["Lyon", "Nice"]),
        (["caf\xe9", "thé"], ["cafe\u0301"], ["caf\xe9"]),
        (["AA", "Aa", "aa"], ["Aa", "aa", " AA"], ["Aa", "aa", "AA"]),
        (["004", "010", "120"], ["4", "10.0", "120"], ["004", "010", "120"]),
        (["07", "A1"], ["7"], ["07"]),
        (["True", "False"], ["1", "0", "TRUE", "no"], ["True", "False", "True", "False"]),
        (["0", "1"], ["True", "false", "1.0"], ["1", "0", "1"]),
        (["TRUE", "FALSE", "NA"], ["True", "", "TRUE"], ["TRUE", "NA", "TRUE"]),
        (["1.0", "2.0"], ["2"], ["2.0"]),
        ([*LARGE, "NA"], ["20000.0", "n/a", "", "2e4"], ["20000", "NA", "NA", "20000"]),
        (LARGE, ["23,456", "$23,456", "23 456", "２３４５６"], ["23456"] * 4),
        ([*SMALL, "5+"], ["5+", "2,5"], ["5+", "2.5"]),
        (days("%d/%m/%y"), ["2024-03-04", "4/3/2024", "4 Mar 2024"], ["04/03/24"] * 3),
        (days("%m/%d/%Y"), ["02/03/2024", "2024-02-03", "03.02.2024"], ["02/03/2024"] * 3),
        (days("%y-%m-%d"), ["2024-03-04", "24-03-04"], ["24-03-04"] * 2),
        (days("%Y-%m-%d"), ["25/03/2024", "01/04/2024"], ["2024-03-25", "2024-04-01"]),
        (days("%Y-%m-%d"), ["1 May 2024", "2 June 2024"], ["2024-05-01", "2024-06-02"]),
        (
            ["1 May 2024", "2 June 2024"],
            ["1 May 2024", "2024-07-09"],
            ["1 May 2024", "9 July 2024"],
        ),
        (days("%Y%m%d"), ["2024-03-04", "20240305"], ["20240304", "20240305"]),
        ([*days("%Y-%m"), "never"], ["2024-03-01", "Never"], ["2024-03", "never"]),
        (days("%-m/%-d/%y %-I:%M %p"), ["2024-03-04T15:30:00"], ["3/4/24 3:30 PM"]),
        (days("%Y-%m-%dT%H:%M:%SZ"), ["2024-03-04T01:00:00+02:00"], ["2024-03-03T23:00:00Z"]),
        (days("%Y-%m-%d %H:%M+01:00"), ["2024-03-04 10:00-05:00"], ["2024-03-04 16:00+01:00"]),
        (PARIS, ["2024-07-01T10:00:00Z"], ["2024-07-01T12:00:00+02:00"]),
        (PARIS, ["2024-01-05T10:00:00+02:00"], ["2024-01-05T09:00:00+01:00"]),
        (["01/02/2024", "03/02/2024"], ["05/06/2024"], ["05/06/2024"]),
    ],
)
def test_cells_are_spelt_as_in_training(known, given, expected):
    assert cells(known, given) == (expected, "")


@pytest.mark.parametrize(
    ("known", "trained_with", "given", "separator", "expected"),
    [
        (SMALL, ",", ["2.345"], ";", ["2.345"]),
        (SMALL, ";", ["2.345"], ";", ["2.345"]),
        ([cell.replace(".", ",") for cell in SMALL], ";", ["2.345"], ";", ["2.345"]),
        (["1.200,5", "9.800,5"], ";", ["2.345"], ";", ["2345"]),
        (["1.200,5", "9.800,5"], ";", ["2.345"], ",", ["2.345"]),
        (SMALL, ",", ["2,345"], ",", ["2.345"]),
        (["0.5", "9000"], ",", ["2,345"], ";", ["2.345"]),
        (["0.5", "9000"], ",", ["2.345", "1,5"], ";", ["2345", "1.5"]),
        (["12,345", "1,234,567"], ",", ["23,456"], ",", ["23456"]),
        (["12,345", "1,234,567"], ",", ["23,456"], ";", ["23456"]),
        (["12,345", "34,567"], ",", ["23,456"], ";", ["23,456"]),
    ],
)
def test_a_number_with_a_doubtful_mark_is_read_by_its_column(
    known, trained_with, given, separator, expected
):
    assert cells(known, given, separator, trained_with)[0] == expected


@pytest.mark.parametrize(
    ("known", "given", "cause"),
    [
        (SMALL, ["2", "ten"], r"'ten' in 'c' \(data row 2\), where training had only numbers"),
        (SMALL, ["2%"], "only numbers"),
        (SMALL, ["2.345", "1,5"], "2345 by the file's other numbers, but 2.345 by the column's"),
        (days("%Y-%m-%d"), ["02/03/2024"], "day or the month first"),
        (["01/02/2024", "03/02/2024"], ["2024-05-06"], "training's dates could have the day"),
        (days("%d/%m/%Y"), ["25/03/2024", "03/26/2024"], "but also '25/03/2024'"),
        (days("%Y-%m-%d"), ["2024-03-01T10:00+01:00"], "had no time zone"),
        (days("%Y-%m-%d"), ["March 2024"], "lacks the day"),
        (days("%Y-%m-%d"), ["45355"], "spreadsheet's day number"),
        (days("%Y-%m-%d"), ["soon"], "no date"),
    ],
)
def test_a_cell_that_could_mean_two_things_is_refused(known, given, cause):
    with pytest.raises(InputError, match=cause):
        cells(known, given, ";")


@pytest.mark.parametrize(
    ("known", "given", "expected", "remark"),
    [
        (["Lyon", "Nice"], ["Oslo", "Nice"], ["Oslo", "Nice"], "never had 'Oslo' in 'c'"),
        (["004", "010"], ["5"], ["005"], "never had '005'"),
        (SMALL, ["", "NA"], ["", ""], "'c' is empty in every row"),
        (SMALL, ["3", "2500"], ["3", "2500"], "has 2500, far outside its range in training, 1 to"),
        (LARGE, ["23"], ["23"], "has 23, far outside"),
        (days("%d/%m/%y"), ["03/04/24", "03/25/24"], ["04/03/24", "25/03/24"], "month first"),
    ],
)
def test_what_training_never_had_is_answered_and_named(known, given, expected, remark):
    found, said = cells(known, given)
    assert found == expected and remark in said


def test_a_date_that_reads_the_same_both_ways_does_not_vouch_for_the_others():
    given = [f"0{n}/0{n}/24" for n in range(1, 10)] + ["03/04/24", "03/25/24"]
    assert cells(days("%d/%m/%y"), given)[0][-2:] == ["04/03/24", "25/03/24"]


def test_a_gap_in_a_column_that_often_had_one_is_not_worth_a_word():
    assert cells([*SMALL[:5], "", ""], [""]) == ([""], "")


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("x", "x\n2,5\n3,25\n", ["2.5", "3.25"]),
        ("living area", "living area\n2\n3\n", ["2", "3"]),
        ("living area", "Flats\n\nLiving Area\r\n2,5\r\n3\r\n", ["2.5", "3"]),
        ("x", "x\n2\n\n3\n\n\n", ["2", "no answer", "3"]),
        ("x", "x,z\n,\n2,a\n,\n\n3,b\n,\n", ["no answer", "2", "no answer", "no answer", "3"]),
        ("x", "id,x\n1,2\n,\n2,3\n", ["2", "3"]),
        ("x", "z,x\na,2\nb,3\nTotal,5\n", ["2", "3"]),
        ("x", "z,x\n" + "a,2\n" * 11 + "Total,5\n", ["2"] * 11 + ["5"]),
    ],
)
def test_each_row_of_a_file_has_its_place_among_the_answers(name, text, expected):
    assert converted({name: SMALL}, text)[0] == [[cell] for cell in expected]


def test_an_empty_row_is_predicted_where_training_had_gaps():
    assert converted({"x": [*SMALL, "NA"]}, "x\n2\n\n3\n")[0] == [["2"], ["NA"], ["3"]]


def test_a_first_row_of_words_is_not_left_out():
    text = "x,z\nunknown,none given\n" + "2,3\n" * 12
    with pytest.raises(InputError, match="'unknown' in 'x'"):
        converted({"x": SMALL, "z": SMALL}, text)
    text = "city,kind,x\nLyon,flat,\n" + "Nice,flat,2\n" * 12
    training = {"city": ["Lyon", "Nice"], "kind": ["flat"], "x": [*SMALL, ""]}
    assert len(converted(training, text)[0]) == 13


def test_a_cell_too_many_is_not_taken_for_a_row_name():
    with pytest.raises(InputError, match="3 cells"):
        converted({"x": SMALL, "z": SMALL}, "x,z\n1,2,5\n")


def test_a_column_is_not_filled_from_one_that_differs_in_case():
    training = {"t": SMALL, "T": SMALL}
    assert converted(training, "T,t\n1,2\n")[0] == [["2", "1"]]
    with pytest.raises(InputError, match="lacks the column 't'"):
        converted(training, "id,T\n1,2\n")


def test_one_column_without_a_header_keeps_its_decimal_commas():
    training = {"x": [cell.replace(".", ",") for cell in SMALL]}
    assert converted(training, "2,5\n3,5\n", ";", header=False)[0] == [["2.5"], ["3.5"]]


def test_a_dataframe_is_spelt_as_the_training_file_was():
    training = {"code": ["004", "010"], "n": [*LARGE, "NA"], "on": days("%d.%m.%Y"), "b": "01"}
    frame = pd.DataFrame(
        {"code": [4, 10], "n": [2e4, None], "on": pd.to_datetime(["2024-03-04"] * 2), "b": True}
    )
    rows = [["004", "20000", "04.03.2024", "1"], ["010", "NA", "04.03.2024", "1"]]
    assert converted(training, frame) == (rows, "")


def test_a_dataframes_own_types_are_read_with_their_gaps():
    values = {"Int64": 7, "Float64": 2.5, "boolean": True, "category": "a", "string": "b"}
    frame = pd.DataFrame({kind: pd.Series([v, None], dtype=kind) for kind, v in values.items()})
    frame["when"], frame["list"] = pd.to_datetime(["2024-03-04", None]), [[1], None]
    rows = [["7", "2.5", "True", "a", "b", "2024-03-04", "[1]"], [""] * 7]
    assert list(read_frame(frame, numbered=False).rows()) == rows


def test_new_rows_in_another_code_page_are_refused_until_it_is_named():
    training, text = {"city": ["Łódź", "Köln"]}, "city\nŁódź\n".encode("cp1250")
    with pytest.raises(InputError, match=r"'£ódŸ' .* 'Łódź' .* --encoding cp1250"):
        converted(training, text)
    assert converted(training, text, encoding="cp1250") == ([["Łódź"]], "")
    assert converted(training, "city\nKöln\n".encode("cp1252"))[0] == [["Köln"]]


def test_a_word_that_the_users_test_rows_had_among_numbers_is_known():
    train, test = Table("", ["rooms"], [b"2", b"3"]), Table("", ["Rooms"], [b"5+"])
    new = Table("", ["rooms"], [b"5+"])
    assert list(Speller(new, learn_schema(train, ["rooms"], test), ["rooms"]).rows()) == [b"5+"]


def test_the_training_rows_convert_to_themselves():
    draw = random.Random(0)
    pools = [SMALL, LARGE, PARIS, days("%d/%m/%y"), days("%b %-d, %Y"), ["004", "12", "x"], "ab"]
    pools += [["1,5", "x"], ["1e-5", "3", "-0.0"], [" a", "A", "a"], ["1.0", "1", "2"]]
    for _ in range(30):
        known = [*draw.choice(pools), *draw.sample(["", "NA", "None", "-", "?"], draw.randrange(3))]
        assert cells(known, known)[0] == known


@pytest.mark.parametrize(
    ("times", "following"),
    [
        (["28/02/24", "29/02/24"], "01/03/24"),
        (["2024-01-31", "2024-02-29"], "2024-03-31"),
        (["2024 Q3", "2024 Q4"], "2025 Q1"),
        (["10", "5"], "15"),
    ],
)
def test_the_time_after_the_last_is_written_alike(times, following):
    assert times_after(times, 1) == [following]
