import json
from pathlib import Path

import pytest
from lab import APPROVED, OK, WRITE, propose, run

from socratic.agents.review.proofreading import split_questions
from socratic.agents.review.verdict import is_alone, is_confirmed, is_unclear

# Model-written and model-labelled.
CASES = [
    json.loads(line)
    for file in sorted((Path(__file__).parents[1] / "data").glob("advisor_replies*.jsonl"))
    for line in file.read_text("utf-8").splitlines()
]


@pytest.mark.parametrize("case", CASES, ids=range(len(CASES)))
def test_the_scientist_gets_only_the_verdict_or_the_questions(lab, case):
    def says_what_it_meant_when_asked_again(request):
        if "That reply is unclear" not in request["messages"][-1]["content"]:
            return case["reply"]
        return APPROVED if case["approved"] else "\n".join(case["kept"]) or "Why?"

    lab.serve([propose(), {"status": 401}], says_what_it_meant_when_asked_again).research()
    told = "\n".join(m["content"] or "" for m in lab.requests("scientist")[1]["messages"][2:])
    (verdict,) = lab.events("verdict")
    assert (verdict["outcome"] == "approved") == case["approved"] == ("gate is open" in told)
    assert all(text in told for text in case["kept"])
    assert not any(text in told for text in case["dropped"])


@pytest.mark.parametrize("case", CASES, ids=range(len(CASES)))
def test_the_form_of_each_stored_reply_is_read_rightly(case):
    questions = "\n".join(split_questions(case["reply"])[0])
    assert all(text in questions for text in case["kept"])
    assert not any(text in questions for text in case["dropped"])
    assert case["approved"] or not is_alone(APPROVED, case["reply"])


@pytest.mark.parametrize(
    "reply",
    ["`[APPROVED]`", "```\n[APPROVED]\n```", "## [approved].", "[THINK]Hm.[/THINK]__[APPROVED]__"],
)
def test_the_mark_alone_is_the_verdict(reply):
    assert is_alone(APPROVED, reply) and not is_unclear(APPROVED, reply)


@pytest.mark.parametrize(
    ("reply", "counts_the_second_time"),
    [
        ("[APPROVED]\n\nFix the leak first.", False),
        ("[APPROVED]. Fix the split first.", False),
        ("Looks good. [APPROVED]! 先修复划分", False),
        ("[APPROVED]\n```\nfolds = GroupKFold()\n```", False),
        ("Looks good. [APPROVED]", True),
        ("**Verdict:** __[APPROVED]__", True),
        ("结论：[APPROVED]", True),
        ("Approved", True),
        ("[APPROVED]?", False),
        ("[APPROVED]\n\nWhat will you try next?", False),
        ("Nicht [APPROVED].", False),
        ("Noch nicht: [APPROVED]", False),
        ("~~[APPROVED]~~", False),
        ("```Not [APPROVED]```", False),
        ("> [APPROVED]", False),
        ("[APPROVED] would be premature.", False),
        ("[APPROVED], provided that the folds are grouped.", False),
        ("[APPROVED]: No.", False),
        ("If the folds are grouped:\n[APPROVED]", False),
        ("Your code has:\n```\n[APPROVED]\n```", False),
    ],
)
def test_the_mark_among_other_words_is_unclear(reply, counts_the_second_time):
    assert is_unclear(APPROVED, reply)
    assert is_confirmed(APPROVED, reply) == counts_the_second_time


def test_an_unclear_reply_is_asked_about_once_and_that_is_not_a_round(lab):
    replies = ["[APPROVED]\n\nFix the leak first.", "Where does x come from?", APPROVED]
    result = lab.serve([WRITE, propose(), run(), "From a ruler.", run()], replies).research()
    assert "Refused" in lab.outputs("run_experiment")[0]
    assert result["experiments"][0]["rounds"] == 2 and len(lab.requests("socrates")) == 3
    assert "Fix the leak" not in lab.prompts("scientist")[-1]


def test_a_condition_said_twice_with_the_mark_spends_the_round_without_approval(lab):
    replies = [*["[APPROVED]. Fix the split first."] * 2, APPROVED]
    lab.serve([WRITE, propose(), run(), {"status": 401}], replies).research()
    assert [verdict["outcome"] for verdict in lab.events("verdict")] == ["questions"]
    assert "Refused" in lab.outputs("run_experiment")[0] and not lab.events("experiment")
    assert "Fix the split" not in lab.prompts("scientist")[-1]


@pytest.mark.parametrize(
    ("second", "passed"), [(OK, True), ("[ADVICE 1] A model.", False), ("", False)]
)
def test_an_unclear_proofreader_is_asked_again(lab, second, passed):
    def proofreader(request):
        return second if "unclear" in request["messages"][-1]["content"] else "[OK] Or advice."

    lab.serve([propose(), {"status": 401}], ["Why a line?"], proofreader).research()
    assert (lab.events("verdict")[0]["questions"] == ["Why a line?"]) == passed


def test_an_approval_that_was_cut_short_opens_nothing(lab):
    cut = {"content": APPROVED, "finish": "length"}
    lab.serve([WRITE, propose(), run(), {"status": 401}], [cut]).research()
    assert not lab.events("experiment")


@pytest.mark.parametrize(
    ("reply", "questions"),
    [
        ("Why did the score\nfall so far?", ["Why did the score fall so far?"]),
        ("Use trees\nWhy a line?", ["Why a line?"]),
        ("Is `a.b? c` set? Fix it.", ["Is `a.b? c` set?"]),
        ("What does x ** 2 add over x**3?", ["What does x ** 2 add over x**3?"]),
        (
            "Do U.S. rows, outliers etc. stay in no. 2?",
            ["Do U.S. rows, outliers etc. stay in no. 2?"],
        ),
        ("<analysis>Shall I tell them to use trees?</analysis>Why?", ["Why?"]),
        ("- Why?\n- Why?", ["Why?"]),
        ("Pourquoi ? Comment ?", ["Pourquoi ?", "Comment ?"]),
        ("It scored 0.57. Why is that?", ["Why is that?"]),
        ('Ask yourself "why not?" and drop it.', []),
        ("Is it better than Dr. Smith's?", []),
        ("Is the approx. RMSE lower?", []),
        ("Set the depth to 6. Why did you pick 3?", []),
        ("use trees. why a line?", []),
        ("Why does\n```\nfit(x)\n```\nfail?", []),
        ("Why does this:\n```\nfit(x)\n```\nfail?", []),
        ("Is x\n> 5 in any row?", []),
        ("Is the gain (approx. Two points) real?", []),
        ("It is small (two points). Is it real?", ["Is it real?"]),
    ],
)
def test_a_question_passes_whole_or_not_at_all(reply, questions):
    assert split_questions(reply)[0] == questions


@pytest.mark.parametrize(("reply", "approved"), [("Approved 👍", True), ("approve?", False)])
def test_a_person_may_approve_in_one_word(lab, reply, approved):
    lab.serve([WRITE, propose(), run(), {"status": 401}]).research(advisor="human")
    assert bool(lab.resume(reply)["experiments"]) == approved
