import json

import pytest
from lab import APPROVED, OK, WRITE, bash, call, propose, run

from socratic.run.transcript import read_events

GOOD = [WRITE, propose(), run()]
UNUSABLE = {
    "broken arguments": {"calls": [{"name": "finish", "args": '{"summary": "Do'}]},
    "missing arguments": call("finish"),
    "unknown tool": call("submit"),
    "empty": "",
    "prose": "I have finished. [APPROVED]",
    "cut short": bash("touch ran") | {"finish": "length"},
    "cut short text": {
        "content": json.dumps({"name": "bash", "arguments": {"command": "touch ran"}}),
        "finish": "length",
    },
}


@pytest.mark.parametrize("reply", UNUSABLE.values(), ids=UNUSABLE)
def test_an_unusable_reply_is_answered_and_the_run_goes_on(lab, reply):
    result = lab.serve([reply, reply, *GOOD]).research()
    assert (result["reason"], result["experiments"][0]["session"]) == ("experiments", 1)
    assert len(lab.prompts("scientist")[1]) > len(lab.prompts("scientist")[0])
    assert not (lab.folder.workspace / "ran").exists()


@pytest.mark.parametrize("reply", UNUSABLE.values(), ids=UNUSABLE)
def test_endless_unusable_replies_stall_the_run(lab, reply):
    result = lab.serve([reply]).research()
    assert (result["status"], result["reason"]) == ("failed", "stalled")
    assert len(lab.server.requests) == 15


@pytest.mark.parametrize("mode", ["native", "text"])
def test_calls_written_as_json_are_understood(lab, mode):
    written = [each["calls"][0] for each in GOOD]
    script = [json.dumps({"name": each["name"], "arguments": each["args"]}) for each in written]
    assert lab.serve(script).research(tool_calls=mode)["best"] == 1
    assert ("tools" in lab.requests("scientist")[0]) == (mode == "native")


def test_an_outage_is_ridden_out_visibly(lab):
    down = {"status": 503, "headers": {"Retry-After": "0"}}
    assert lab.serve([down, *GOOD], [{"body": {"choices": []}}, APPROVED]).research()["best"] == 1
    assert any("503" in event["text"] for event in lab.events("note"))


@pytest.mark.parametrize(
    "error", [{"status": 401}, {"status": 404}, {"status": 429, "code": "insufficient_quota"}]
)
def test_a_lasting_error_stops_at_once_and_resumes(lab, error):
    stopped = lab.serve(GOOD, [error, APPROVED]).research()
    assert (stopped["status"], stopped["reason"]) == ("failed", "error") and stopped["error"]
    assert len(lab.requests("socrates")) == 1
    result = lab.resume()
    assert (result["status"], result["error"], len(lab.requests("scientist"))) == (
        "finished",
        None,
        3,
    )


def test_an_overflow_in_mid_plan_is_condensed_and_keeps_the_approval(lab):
    noise = [bash(f"seq {n}000 {n}999") for n in range(1, 7)]
    result = lab.serve([WRITE, propose(), *noise, run()], context=3000).research()
    assert result["experiments"][0]["session"] == 1
    assert "condensed" in lab.prompts("scientist")[-1] and "# Task" in lab.prompts("scientist")[-1]


def test_an_overflow_between_experiments_starts_a_new_session(lab):
    lab.serve([*GOOD, bash("seq 1000 2500"), propose(), run()], context=3000)
    assert [each["session"] for each in lab.research(experiments=2)["experiments"]] == [1, 2]


def test_socrates_keeps_the_gist_of_old_reviews_when_its_context_is_full(lab):
    script = [WRITE]
    for number in range(6):
        script += [propose(f"Idea {number}.", methodology="Fit it well. " * 150), run()]
    result = lab.serve(script, context=3000).research(experiments=6, experiments_per_session=1)
    last = lab.prompts("socrates")[-1]
    assert len(result["experiments"]) == 6 and "a line for each" in last
    assert "Idea 0. -> experiment 1: " in last and "round 1 of 3" in last


def test_the_proofreader_passes_no_question_that_it_could_not_read(lab):
    questions = " ".join(f"Why {number} {'so ' * 200}?" for number in range(20))
    lab.serve([WRITE, propose(), "So.", run()], [questions, "Why?", APPROVED], [OK], context=3000)
    assert lab.research()["best"] == 1
    read = lab.prompts("proofreader")[-1]
    assert all(question in read for question in lab.events("verdict")[0]["questions"])


def test_a_window_too_small_for_the_instructions_is_a_clear_error(lab):
    result = lab.serve(GOOD, context=50).research()
    assert result["reason"] == "error" and "too small" in result["error"]


@pytest.mark.parametrize("reply", [bash("echo same"), run()], ids=["it runs", "it is refused"])
def test_a_repeated_call_gets_a_notice_and_then_stalls_the_run(lab, reply):
    assert lab.serve([reply]).research()["reason"] == "stalled"
    told = ["times in a row" in prompt for prompt in lab.prompts("scientist")]
    assert told == 3 * ([False] * 3 + [True] * 5)


def test_a_repeated_call_ends_a_turn_unless_its_result_changes(lab):
    counting = [bash("echo >> lines; wc -l lines")] * 4
    lab.serve(socrates=[*counting, bash("echo same")]).ask("2 + 2?", turns=1)
    told = ["times in a row" in text for text in lab.outputs("bash")]
    assert told == [False] * 6 + [True] * 6


def test_no_price_and_no_calls_are_named_early_and_once(lab):
    lab.serve(["Let me think."]).research()
    kinds = ("usage", "note")
    said = [e.get("text", "") for e in read_events(lab.folder.transcript) if e["kind"] in kinds]
    for words, replies in (("no known price", 0), ("--tool-calls text", 3)):
        (place,) = [index for index, text in enumerate(said) if words in text]
        assert said[:place].count("") == replies
