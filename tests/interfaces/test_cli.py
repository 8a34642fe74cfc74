import json
import os
import pty
import select
import subprocess
import sys

import pytest
from lab import WRITE, call, propose, run, socratic

from socratic import Settings
from socratic.cli import commands, main
from socratic.cli.parser import build_parser
from socratic.report.terminal import Terminal

ASK = call("ask_human", question="Which base?")


@pytest.fixture(autouse=True)
def usual_sigterm(monkeypatch):
    monkeypatch.setattr(commands.signal, "signal", lambda *_: None)


def test_a_script_gets_exit_3_and_answers_with_resume(lab, capsys):
    flags = lab.serve([ASK, WRITE, propose(), run()]).flags(
        target="y", metric="rmse", experiments=1
    )
    waiting = socratic("research", lab.table, *flags, "--json", "--quiet")
    assert (waiting.returncode, json.loads(waiting.stdout)["question"]) == (3, "Which base?")
    assert "resume" in waiting.stderr
    out = str(lab.out)
    assert main(["resume", out, "--answer", "Ten."]) == 0 and "APPROVED" in capsys.readouterr().out
    assert main(["show", out]) == 0
    shown = capsys.readouterr().out
    assert all(text in shown for text in ("Which base?", "Ten.", "A line fits.", "Holdout"))
    lab.folder.report.unlink()
    assert main(["report", out]) == 0 and lab.folder.report.exists()


def test_the_status_line_of_a_fork_counts_what_it_inherited(lab, monkeypatch):
    lab.serve([WRITE, propose(), run()]).research()
    shown = []
    monkeypatch.setattr(Terminal, "summary", lambda self, _: shown.append(self._status.progress()))
    assert main(["fork", str(lab.out), "--after", "1", "--out", "fork"]) == 0
    assert shown[0].startswith("1/1 experiments · best ")


def test_with_quiet_the_json_of_a_finished_run_replaces_its_summary(lab, capsys):
    lab.serve(socrates=[call("final_answer", answer="4")]).ask("2 + 2?")
    assert main(["resume", str(lab.out), "--json"]) == 0 and "Answer" in capsys.readouterr().err
    assert main(["resume", str(lab.out), "--json", "--quiet"]) == 0
    printed = capsys.readouterr()
    assert (json.loads(printed.out)["answer"], printed.err) == ("4", "")


def test_a_terminal_asks_in_place(lab):
    lab.serve(socrates=[ASK, call("final_answer", answer="4")])
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "socratic", "ask", "2 + 2?", *lab.flags()]
    with subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs) as process:
        screen, answered = b"", False
        while process.poll() is None:
            if select.select([ours], [], [], 0.1)[0]:
                screen += os.read(ours, 65536)
            if b"Answer within" in screen and not answered:
                answered = os.write(ours, b"Base ten.\n")
    os.close(ours)
    os.close(theirs)
    assert process.returncode == 0 and lab.outputs("ask_human") == ["Base ten."]


def test_a_question_that_nobody_answers_in_time_is_passed_over(lab):
    from socratic.api import runner

    lab.serve(socrates=[ASK, call("final_answer", answer="4")])
    audience = runner.Audience(ask=lambda question: None)
    assert runner.start("dialogue", "?", Settings(**lab.values()), audience)["answer"] == "4"
    assert "assumption" in lab.outputs("ask_human")[0]


SERVED = "--model m --base-url http://127.0.0.1:9/v1"
TABLE = "research table.csv --target y --metric rmse"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (TABLE, "--model"),
        (f"{TABLE} --model openai:gpt-5-mini", "OPENAI_API_KEY"),
        (f"{TABLE} --model ollama:llama3", "langchain-ollama"),
        (f"{TABLE} {SERVED} --rounds 0", "--rounds"),
        (f"{TABLE} {SERVED} --maximize --minimize", "--minimize"),
        (f"{TABLE} {SERVED} --hours nan", "--hours"),
        (f"{TABLE} {SERVED} --advisor plato", "baseline-pi"),
        (f"{TABLE} {SERVED} --advisor human --unattended", "needs a person"),
        (f"{TABLE} {SERVED} --python /no/python", "/no/python"),
        (f"{TABLE} {SERVED} --out table.csv", "Cannot start a run"),
        (f"{TABLE} --model m --base-url http://me:secret@127.0.0.1:9/v1", "SOCRATIC_API_KEY"),
        (f"research table.csv --target Y2 --metric rmse {SERVED}", "Y2"),
        (f"research missing.csv {SERVED}", "missing.csv"),
        (f"ask Why? --file missing.xlsx {SERVED}", "missing.xlsx"),
        ("demo --advisor none", "--model"),
        (f"research ~nobody-at-all/t.csv {SERVED}", "no table or folder"),
        (f"{TABLE} --model m --base-url http://[::1", "--base-url"),
        ("studio --port 99999", "--port"),
        ("eval ~nobody-at-all/study.toml", "no study file"),
        ("resume nowhere", "not a run folder"),
        ("show table.csv", "not a run folder"),
        ("research", "TASK"),
    ],
)
def test_bad_input_exits_2_with_one_line_and_leaves_nothing(lab, capsys, arguments, cause):
    table = lab.table
    assert main(arguments.split()) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
    assert [path for path in lab.root.rglob("*") if path.name != "runs"] == [table]


def test_a_base_url_that_no_model_uses_is_an_error(lab, capsys, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-unused")
    assert (
        main(["ask", "?", "--model", "openai:gpt-5-mini", "--base-url", "http://127.0.0.1:9"]) == 2
    )
    assert "No model uses --base-url" in capsys.readouterr().err


def test_a_run_never_overwrites_the_users_files(lab, capsys):
    (lab.out / "data").mkdir(parents=True)
    assert main(["ask", "?", *lab.serve().flags()]) == 2
    assert "would overwrite data" in capsys.readouterr().err and (lab.out / "data").is_dir()


def test_windows_exits_2_and_names_wsl2(monkeypatch, capsys):
    monkeypatch.setattr(sys, "platform", "win32")
    assert main(["demo"]) == 2 and "WSL2" in capsys.readouterr().err


def test_every_setting_has_a_flag():
    assert set(Settings.model_fields) <= set(vars(build_parser().parse_args(["ask", "?"])))


def test_help_imports_neither_langgraph_nor_pandas():
    command = [sys.executable, "-X", "importtime", "-m", "socratic", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "research" in done.stdout and "pydantic" in done.stderr
    assert "langgraph" not in done.stderr and "pandas" not in done.stderr
