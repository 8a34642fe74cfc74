import io
import os
import re
import shlex
import subprocess
import sys
import threading

import pytest
from report.scripts import Script, delivered, dialogue, research

from socratic.api import steering
from socratic.cli import main
from socratic.report.page import write_report
from socratic.report.terminal import Terminal

CODES = re.compile(r"\x1b\[[0-9;?]*[a-zA-Z]")
SHOW = """
import sys, pathlib
from socratic.report.terminal import Terminal
from socratic.run.transcript import read_events
with Terminal(sys.stdout) as terminal:
    sys.stdin.read()
    for event in read_events(pathlib.Path(sys.argv[1])):
        terminal.show(event)
assert "rich" not in sys.modules
"""


class Tty(io.StringIO):
    def __init__(self):
        super().__init__()
        self._written = threading.Condition()

    def isatty(self):
        return True

    def write(self, text):
        with self._written:
            self._written.notify_all()
            return super().write(text)

    def comes_to_show(self, text):
        with self._written:
            return self._written.wait_for(lambda: text in self.getvalue(), timeout=30)


@pytest.fixture(autouse=True)
def colour_screen(monkeypatch):
    monkeypatch.setenv("TERM", "xterm-256color")
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.delenv("NO_COLOR", raising=False)


@pytest.fixture
def keyboard(monkeypatch):
    master, slave = os.openpty()
    with os.fdopen(slave) as stdin, os.fdopen(master, "wb", buffering=0) as keys:
        monkeypatch.setattr(sys, "stdin", stdin)
        yield keys


def shown(run, verbosity="normal", stream=io.StringIO):
    terminal = Terminal(screen := stream(), verbosity)
    for event in run.events:
        terminal.show(event)
    terminal.summary(run.result())
    return screen.getvalue()


def test_a_pipe_gets_plain_lines_with_each_thing_said_once(tmp_path):
    text = shown(research(tmp_path))
    assert "\x1b" not in text
    assert "Socrates · round 1 of 3 · not approved\n  1. Is each column known" in text
    assert "Socrates · round 2 of 3 · ✓ APPROVED" in text
    assert "Method, changed\n    Fit a line on the logarithm" in text
    assert text.count("Size drives price.") == 1
    assert text.count("The test rows.") == 1
    assert "propose_experiment" not in text


def test_plato_is_heard_once_and_only_when_he_objects(tmp_path):
    text = shown(dialogue(tmp_path))
    assert (text.count("You lost a root."), text.count("[OK]")) == (1, 0)


def test_a_refused_proposal_and_words_before_a_call_under_review_show(tmp_path):
    run = Script(tmp_path).start().plan().verdict("Why?")
    run.say("message", speaker="scientist", text="Once more.")
    text = shown(run.tool("propose_experiment", "It needs a hypothesis.", ran=False))
    assert "Once more.\n  ▸ propose_experiment \n    not run: It needs a hypothesis." in text


def test_tool_output_is_folded_unless_verbose(tmp_path):
    run = research(tmp_path)
    assert "▸ bash head train.csv\n    → [3 lines] id,area,price\n" in shown(run)
    assert "2,95,260" not in shown(run)
    assert "2,95,260" in shown(run, "verbose")


def test_quiet_keeps_the_replay_label_warnings_and_questions(tmp_path):
    run = research(tmp_path, replay=True).start(replay=True).say("question", text="Which one?")
    before = shown(run, "quiet").partition("== Waiting")[0]
    assert [line.strip() for line in before.split("\n") if line] == [
        "Replay: the replies are stored and model-written. No model is called.",
        "Warning: Two columns are empty.",
        "A question for you",
        "Which one?",
    ]


@pytest.mark.parametrize("stream", [io.StringIO, Tty])
@pytest.mark.parametrize("verbosity", ["normal", "verbose"])
@pytest.mark.parametrize("script", [research, dialogue])
def test_control_codes_and_markup_stay_text(tmp_path, script, verbosity, stream):
    run = script(tmp_path, " [red]x[/b] <i>y</i> \x1b[2J\x1b]0;z\a\x9b&#13;\ud800")
    text = re.sub(r"\x1b\[[0-9;]*m", "", shown(run, verbosity, stream))
    assert not re.search("[\x1b\a\x9b\r]", text)
    assert "[red]x[/b] <i>y</i>" in text
    assert r"\x1b[2J" in text


def test_a_screen_has_a_colour_for_each_speaker_and_rendered_markdown(tmp_path):
    text = shown(dialogue(tmp_path, " **bold**"), stream=Tty)
    speakers = ("Socrates", "Theaetetus", "Plato")
    assert len({re.search(rf"\[([0-9;]+)m{name}", text)[1] for name in speakers}) == 3
    assert "1*2*2 is 4. \x1b[1mbold" in text


def test_no_color_is_obeyed(tmp_path, monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    codes = set(CODES.findall(shown(research(tmp_path), stream=Tty)))
    assert codes <= {"\x1b[0m", "\x1b[1m", "\x1b[2m", "\x1b[1;2m"}


def test_only_paths_and_commands_run_past_eighty_columns(tmp_path):
    run = research(tmp_path / ("deep" * 20), " and on" * 30)
    rows = CODES.sub("", shown(run, stream=Tty)).split("\n")
    long = [row.split()[-1] for row in rows if len(row) > 80]
    assert long == [run.result()["submission"], run.result()["run"]]


def test_the_status_line_recalls_a_run_and_keeps_moving(tmp_path):
    run = research(tmp_path, settings={"max_tokens": 50_000})
    with Terminal(screen := Tty()) as terminal:
        terminal.catch_up(run.events)
        call = {"speaker": "scientist", "name": "run_experiment", "args": {"command": "sh go"}}
        terminal.show({"kind": "call", "seconds": 60, **call})
        assert screen.comes_to_show("3/10 experiments · best 0.1500 · 1m 0")
        assert screen.comes_to_show("/6h · 5k/50k tokens · $0.50/$10")
        screen.seek(0), screen.truncate()
        assert screen.comes_to_show("s · Experiment: sh go")  # Drawn again, with no new event.
    assert "\x1b[?25h" in screen.getvalue()
    assert "Size drives" not in screen.getvalue()


def test_the_summary_has_the_table_the_headline_and_the_paths(tmp_path):
    run = research(tmp_path)
    write_report(run.folder)
    text = " ".join(shown(run, "quiet").split())
    assert "2 best 0.1500 0.1700 0.1100 approved Idea 2 3 0.1600 0.1650 – unapproved" in text
    assert "Holdout: 0.1700 (95% interval 0.1530 to 0.1870) A constant guess scores 0.4100" in text
    root = run.result()["run"]
    assert f"Submission: {root}/submission.csv Report: {root}/report.html" in text
    assert "socratic resume" not in text


def test_stop_gives_the_holdout_of_what_is_delivered(tmp_path, monkeypatch, capsys):
    run = Script(tmp_path).start().experiment(1, 0.2).experiment(2, 0.3)
    blend = {"experiments": {"1": 0.5, "2": 0.5}, "validation": 0.18, "holdout": 0.25}
    ending = {"holdouts": {1: 0.21}, "delivered": blend | {"holdout_interval": None}}
    monkeypatch.setattr(steering, "stop", lambda folder: run.end("stopped", **ending).result())
    assert main(["stop", str(run.folder.root)]) == 0
    said = capsys.readouterr().out
    assert "Holdout: 0.2500" in said and "0.2100" not in said


def test_no_offered_command_takes_a_run_for_a_flag(tmp_path):
    run = Script(tmp_path / "-x").start().experiment(1, 0.5).end("stopped", predictor="saved")
    assert re.findall(r"socratic \w+ (\S+)", shown(run)) == ["./-x/run"] * 2


def test_an_experiment_is_named_by_its_command_alone_unless_verbose(tmp_path):
    run = Script(tmp_path).start().tool("run_experiment", command="sh fit", predict="sh apply")
    assert "▸ run_experiment sh fit\n" in shown(run)
    assert "predict: sh apply" in shown(run, "verbose")


def test_a_reported_score_is_labelled(tmp_path):
    run = Script(tmp_path).start(scoring="reported").experiment(1, None, claimed=0.777).end()
    text = shown(run)
    assert text.count("0.7770 (reported, unverified)") == 2
    assert "Reported, unverified" in text


def test_an_unpassed_answer_is_set_apart_with_the_calls_that_ran(tmp_path):
    text = shown(dialogue(tmp_path, passed=False), "quiet")
    assert "Proposed answer, not passed by Plato\n  x = ±2" in text
    assert "Tool calls that ran\n  Theaetetus ▸ python solve(x**2 - 4)\n\n" in text


def test_baseline_pi_is_not_called_socrates_and_approves_nothing(tmp_path):
    run = Script(tmp_path).start({"advisor": "baseline-pi"}).plan()
    text = shown(run.verdict(outcome="opened", text="Go on."))
    assert "Advisor · round 1 of 3 · gate opened without approval" in text
    assert "Socrates" not in text


@pytest.mark.parametrize(
    ("ending", "flags"),
    [
        (lambda run: run, []),
        (lambda run: run.end("error", error="The server is down."), []),
        (lambda run: run.end("stalled"), []),
        (lambda run: run.say("question", text="?"), ["--answer", "YOUR ANSWER"]),
        (lambda run: run.end("experiments"), ["--experiments", "20"]),
        (lambda run: run.end("hours"), ["--hours", "0.5"]),
        (lambda run: run.end("tokens"), ["--max-tokens", "5000"]),
        (lambda run: run.end("cost"), ["--max-cost", "20"]),
        (lambda run: run.end("turns"), ["--turns", "60"]),
    ],
)
def test_an_unfinished_run_ends_with_the_command_that_goes_on(tmp_path, ending, flags):
    run = Script(tmp_path / "it's $HOME").start({"hours": 0.25, "max_tokens": 100}).usage()
    command = shown(ending(run)).splitlines()[-1]
    assert shlex.split(command) == ["socratic", "resume", run.result()["run"], *flags]


def test_a_run_on_another_checkpointer_is_offered_no_command_that_would_be_refused(tmp_path):
    run = Script(tmp_path).start().say("question", text="Which one?")
    run.folder.checkpoints.unlink()
    text = shown(run)
    assert "socratic resume" not in text
    assert "Python or Studio drove this run" in text


def test_a_replay_that_a_model_took_over_shows_what_it_cost(tmp_path):
    run = Script(tmp_path).start(replay=True).start(resumed=True).usage().end("finish")
    ending = shown(run).partition("Ended without")[2]
    assert "Partly a replay" in ending and "$0.25" in ending
    assert "No model is called" not in ending


def test_a_run_killed_before_its_first_event_has_a_summary(tmp_path):
    assert "Interrupted before the end" in shown(Script(tmp_path))


@pytest.mark.parametrize(
    ("typed", "answer"),
    [("\nyes\n", "yes"), ("one\ntwo\n", "one\ntwo"), ("\x04", None), ("", None)],
)
def test_asking_reads_a_line_or_a_paste_and_gives_up_on_silence(keyboard, typed, answer):
    keyboard.write(typed.encode())
    with Terminal(Tty()) as terminal:
        assert terminal.ask("Well?", 30 if typed else 0.01) == answer


@pytest.mark.parametrize("closed", [True, False])
def test_a_closed_or_ascii_pipe_does_not_end_the_run(tmp_path, closed):
    command = [sys.executable, "-c", SHOW, research(tmp_path).folder.transcript]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(
        command, env=os.environ | {"PYTHONIOENCODING": "ascii"}, **pipes
    ) as child:
        if closed:
            child.stdout.close()
        child.stdin.close()
        assert closed or b"? APPROVED" in child.stdout.read()
        assert (child.stderr.read(), child.wait()) == (b"", 0)


def test_the_terminal_tells_of_a_drop_the_closing_review_and_its_doubts(tmp_path):
    events, _, ending = shown(delivered(tmp_path)).partition("== Finished")
    assert "The Scientist dropped tax" in events and events.count("The blend is ready.") == 1
    for fact in ("The target is price", "leans on", "tax was dropped", "Open doubt: Will next"):
        assert fact in ending
