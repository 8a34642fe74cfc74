import pytest

from socratic.evals import game24
from socratic.evals.questions import Question, read_questions
from socratic.run.errors import InputError


def test_the_24_game_has_1362_solvable_hands():
    hands = game24.solvable_hands()
    assert len(set(hands)) == 1362
    assert {(3, 3, 8, 8), (1, 5, 5, 5), (1, 3, 4, 6)} < set(hands) and (1, 1, 1, 1) not in hands


@pytest.mark.parametrize(
    ("answer", "right"),
    [
        ("8/(3-8/3)", True),  # In floating point this is 23.99999999999999.
        ("**8 ÷ (3 − 8 ÷ 3) = 24**.", True),
        ("With 3, 3, 8 and 8: 24 = 8 / [3 - (8 / 3)] (checked).", True),
        (r"\(\boxed{\frac{8}{3-\frac{8}{3}}}\)", True),
        ("(answer: 8/(3-8/3))", True),
        ("8/(3-8/3) (24)", True),
        ("8\u202f/\u202f(3\u00a0-\u00a08/3)", True),
        ("- 8/(3-8/3)", True),
        ("-8/(8/3-3)", True),
        ("-8/(3-8/3)", False),
        ("8/(3-8/3)^2", False),
        ("24", False),
        ("3 * 8", False),
        ("3 * 8 * 8 / 8", False),
        ("3 + 3 + 8 + 8 = 24", False),
        ("3 + 3 + 8 + 8, or else 8/(3-8/3)", False),
        ("8 * 3 + 8 / (3 - 3)", False),
        ("(8 + 8) / (3 - 3)", False),
        ("8 * 3 + 3 // 8", False),
        ("8 ** 8 ** 3 ** 3", False),
        ("8 * 3 + 0.38", False),
        ("(" * 5000, False),
    ],
)
def test_a_hand_is_checked_by_exact_arithmetic(answer, right):
    assert game24.solves((3, 3, 8, 8), answer) is right


@pytest.mark.parametrize("times", ["*", r"\*", "×", "x", "X", "∗", r"\times"])
def test_a_product_is_read_however_it_is_written(times):
    assert game24.solves((1, 2, 3, 4), f"(1 + 2 + 3) {times} 4")


@pytest.mark.parametrize(
    ("expected", "given", "right"),
    [
        ("70,000", "$70000.00", True),
        ("18", "The answer is **18** dollars (9 eggs at $2).", True),
        ("18", "9 * 2 = 18", True),
        ("0.5", r"\boxed{\frac{1}{2}}", True),
        ("-3", "−3", True),
        ("25%", "25 per cent", True),
        ("Paris", "paris.", True),
        ("18", r"She makes \( \boxed{18} \) dollars.", True),
        ("70000", r"\$70{,}000", True),
        ("Paris", r"\boxed{\text{Paris}}", True),
        ("(B)", "B", True),
        ("18", "17-18", False),
        ("3", "-3", False),
        ("18", "180", False),
        ("18", "18.5", False),
        ("18", "17 or 18", False),
        ("18", "18 + 1 = 19", False),
        ("18", "I do not know.", False),
        ("Paris", "Not Paris", False),
    ],
)
def test_an_answer_is_judged_by_its_result(expected, given, right):
    assert Question("q1", "?", expected).is_answered_by(given) is right


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_questions_are_read_as_any_editor_saves_them(tmp_path, encoding):
    text = '{"Question": "Café\u2028or tea?", "answer": "Work.\\n#### 1,000"}\r\n\r\n'
    (file := tmp_path / "q.jsonl").write_text(text + '{"input": "B", "target": 0}', encoding)
    first, second = read_questions(file)
    assert first.text.startswith("Café\u2028or tea?")
    assert (first.answer, second.answer, second.id) == ("1,000", "0", "q2")


def test_a_json_array_is_read_as_its_lines_would_be(tmp_path):
    (file := tmp_path / "q.jsonl").write_text('[\n {"question": "A",\n  "answer": 1}\n]')
    assert [question.answer for question in read_questions(file)] == ["1"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n", "holds no questions"),
        ('{"question": "A", "answer": 1}\n{"question": ', "Line 2 of q.jsonl is not a JSON object"),
        ('{"question": "A", "answer": null}', 'Line 1 of q.jsonl has no "answer"'),
    ],
)
def test_a_bad_line_is_named(tmp_path, text, message):
    (file := tmp_path / "q.jsonl").write_text(text)
    with pytest.raises(InputError, match=message):
        read_questions(file)
