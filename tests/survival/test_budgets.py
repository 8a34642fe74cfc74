import pytest
from lab import APPROVED, WRITE, bash, call, propose, run

from socratic import InputError

ENDLESS = [WRITE, propose(), run(), bash("seq 300")]


def tokens(result):
    return sum(each["input_tokens"] + each["output_tokens"] for each in result["usage"].values())


def test_max_tokens_holds_delivers_the_best_and_carries_over(lab):
    result = lab.serve(ENDLESS).research(experiments=5, max_tokens=20_000)
    assert (result["status"], result["reason"], result["best"]) == ("finished", "tokens", 1)
    assert 14_000 < tokens(result) <= 21_000
    assert 24_000 < tokens(lab.resume(max_tokens=30_000)) <= 31_000


def test_models_without_a_price_share_five_million_tokens_unless_told_otherwise(lab):
    function = {"name": "bash", "arguments": '{"command": "date +%N"}'}
    message = {"role": "assistant", "tool_calls": [{"id": "a", "function": function}]}
    usage = {"prompt_tokens": 2_000_000, "completion_tokens": 10}
    huge = {"body": {"choices": [{"message": message, "finish_reason": "stop"}], "usage": usage}}
    result = lab.serve([WRITE, propose(), run(), *[huge] * 9, {"status": 401}]).research(
        experiments=5
    )
    assert (result["reason"], result["best"], tokens(result) // 10**6) == ("tokens", 1, 6)
    (warning,) = [each for each in result["warnings"] if "no known price" in each]
    assert "5 million tokens" in warning and "scientist and socrates" in warning
    assert tokens(lab.resume(max_tokens=9_000_000)) // 10**6 == 10


def test_max_cost_holds(lab):
    lab.serve(**{"gpt-4o": ENDLESS})
    result = lab.research(scientist_model="gpt-4o", advisor="none", experiments=5, max_cost=0.05)
    assert (result["reason"], result["best"]) == ("cost", 1)
    assert 0.035 < result["usage"]["scientist"]["cost"] <= 0.053


def test_a_cost_that_cannot_be_measured_is_refused_before_any_call(lab):
    with pytest.raises(InputError, match="--max-cost cannot be measured"):
        lab.serve().research(max_cost=1)
    assert not lab.server.requests and not lab.out.exists()


@pytest.mark.parametrize(
    "slow",
    [
        [propose(), call("run_experiment", command="sleep 600")],
        [bash("sleep 600")],
        [{"content": "Late.", "delay": 60}],
        [{"status": 503, "headers": {"Retry-After": "600"}}],
    ],
    ids=["experiment", "tool", "hang", "back-off"],
)
def test_hours_cut_short_whatever_is_running(lab, slow):
    lab.serve([*ENDLESS[:3], call("ask_human", question="Go on?"), *slow])
    spent = lab.research(experiments=5)["seconds"]
    result = lab.resume("Yes.", hours=(spent + 1.5) / 3600)
    assert (result["status"], result["reason"], result["best"]) == ("finished", "hours", 1)


def test_a_first_request_that_would_break_the_cost_is_not_made(lab):
    lab.serve(**{"gpt-4": ["Hm."]})
    result = lab.ask("Add. " * 20_000, scientist_model="gpt-4", advisor="none", max_cost=0.05)
    assert result["reason"] == "cost" and not lab.server.requests


@pytest.mark.parametrize("long", ["plan", "questions", "approval"])
def test_a_raised_budget_goes_on_with_the_review_in_hand(lab, long):
    def padded(name, text):
        return text + " So." * 6000 * (name == long)

    question = "Why" + " so" * 8000 * (long == "questions") + "?"
    script = [WRITE, propose(padded("plan", "A line.")), "It is.", run()]
    lab.serve(script, [question, f"<think>{padded('approval', '') * 2}</think>{APPROVED}"])
    assert lab.research(max_tokens=10_000)["reason"] == "tokens"
    result = lab.resume(max_tokens=10**6)
    assert [(e["session"], e["approved"], e["rounds"]) for e in result["experiments"]] == [
        (1, True, 2)
    ]
