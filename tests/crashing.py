"""A run that can be killed at any moment, and what must be true of it afterwards."""

import itertools
import multiprocessing
import os
import random
import resource
import shutil
import signal
import socket
import sys
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil
from lab import APPROVED, FINISH, WRITE, bash, call, propose, run_after, together, until

from socratic import Settings, build_research_graph
from socratic.agents.journal import read_marks
from socratic.api import runner
from socratic.cli import main
from socratic.run.folder import RunFolder
from socratic.run.result import read_result

EXPERIMENTS = 4
BUDGET = {"experiments": EXPERIMENTS, "experiments_per_session": 2}
# A fork of a process that has done its imports starts at once, so kills land in the run itself.
_PROCESSES = multiprocessing.get_context("forkserver")
_PROCESSES.set_forkserver_preload(
    [
        "socratic.api.runner",
        "socratic.tasks.prepare",
        "socratic.models.served",
        "socratic.report.page",
        "socratic.report.markdown",
        "socratic.experiments.scorers.sealed",
        "socratic.experiments.delivery.deliver",
        "genai_prices.data",
        "httpcore2",
    ]
)


def start(target, *arguments):
    """Call a module's function in a process of its own."""
    process = _PROCESSES.Process(target=target, args=arguments)
    process.start()
    return process


def kill(process, signal_number):
    """Send a signal, and wait for the end of the process and of all that it had started."""
    family = []
    with suppress(psutil.NoSuchProcess, ProcessLookupError):  # It may have just ended by itself.
        family = psutil.Process(process.pid).children(recursive=True)
        os.kill(process.pid, signal_number)
    process.join()
    wait_for_end_of(family)


def serve(lab):
    """Models that are functions of their request, since a kill can lose any reply."""
    tags = itertools.count()

    def scientist(request):
        latest = request["messages"][-1]
        last, tag = latest["content"], next(tags)
        work = bash(f"echo {tag} >> calls; sleep 0.03; echo worked")
        if "Your last turn" in last or "has retracted" in last:
            return FINISH
        if "report is not approved" in last:
            return together(work, call("retract", experiment="1", why="A fluke."))
        if "gate is open" in last:
            return run_after(f"echo {tag} >> starts; sleep 0.05")
        if "gate is still closed" in last:
            return together(
                work,
                call("python", code=f"print('p{tag}', file=open('calls', 'a'))"),
                propose(f"Revised {tag}."),
            )
        if latest["role"] == "tool" and "Experiment" not in last:
            return propose(f"Idea {tag}.")
        return together(WRITE, work)

    def socrates(request):
        return "Why so?" if "round 1 of" in request["messages"][-1]["content"] else APPROVED

    lab.serve(scientist, socrates)
    return lab.settings(**BUDGET, closing_review=True).model_dump()


def serve_tree(lab):
    """Each experiment notes its starts and ends outside the run, so it runs unconfined."""
    tags = itertools.count()

    def scientist(request):
        briefing, tag = request["messages"][1]["content"], next(tags)
        last, mends = request["messages"][-1]["content"], "Mend experiment" in briefing
        if not mends and "gate is open" not in last:
            return together(WRITE, propose(f"Idea {tag}."))
        fails = not mends and "Budget left: 3 " in briefing
        end = "exit 1" if fails else "true"
        note = f"echo {tag} >> {lab.root / 'starts'}$(test -e task.md || echo .refitted)"
        return run_after(f"{note}; sleep 0.{2 * (tag % 3) + 1}; {end}")

    lab.serve(scientist)
    return lab.settings(experiments=EXPERIMENTS, workers=2, drafts=2, sandbox="none").model_dump()


def kill_tree_until_done(lab, arguments, seed):
    """The same for a tree search, which is killed once an experiment has started or ended."""
    draw, kills, ended = random.Random(seed), 0, {}

    def starts():
        path = lab.root / "starts"
        return Counter(path.read_text().split() if path.exists() else ())

    while True:
        before = starts().total()
        process = start(by_runner, *arguments)
        while process.is_alive() and starts().total() == before:
            process.join(0.02)
        process.join(draw.uniform(0, 1 + kills / 2))
        if not process.is_alive():
            break
        kill(process, draw.choice([signal.SIGKILL, signal.SIGKILL, signal.SIGINT]))
        kills += 1
        for launch in {each["id"]: each for each in lab.events("launch")}.values():
            own = RunFolder(lab.out, launch["id"]).own
            if (own / "ending.json").exists() or (own / "ran.json").exists():
                ended.setdefault(tag := launch["command"].split()[1], starts()[tag])
    assert process.exitcode == 0 and lab.server.malformed == []
    assert {tag: starts()[tag] for tag in ended} == ended
    result = read_result(lab.folder)
    assert [(each["id"], each["approved"], each["status"]) for each in result["experiments"]] == [
        (number, True, "scored") for number in range(1, EXPERIMENTS + 1)
    ]
    counts = {kind: len(lab.events(kind)) for kind in ("verdict", "launch", "experiment", "end")}
    attempts = EXPERIMENTS + 1
    assert counts == {"verdict": EXPERIMENTS, "launch": attempts, "experiment": attempts, "end": 1}
    return kills


def command_of(process):
    with suppress(psutil.NoSuchProcess):  # It can end while its family is searched.
        return process.cmdline()
    return []


def wait_for_end_of(processes):
    def alive(process):
        with suppress(psutil.NoSuchProcess):
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        return False

    until(lambda: not any(map(alive, processes)))


def by_runner(task, settings):
    with suppress(KeyboardInterrupt):
        if Path(settings["out"], "run.json").exists():
            result = runner.resume(settings["out"])
        else:
            result = runner.start("research", task, Settings(**settings))
        sys.exit(0 if result["status"] in ("finished", "interrupted") else 1)


def by_command_on_a_full_disk(arguments, room, pipe):
    """Writes beyond `room` bytes fail as they do on a full disk. All output goes to the pipe."""
    os.environ["SOCRATIC_CLOSING_REVIEW"] = "true"
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))
    for stream in (1, 2):
        os.dup2(pipe.fileno(), stream)
    sys.exit(main(arguments))


def by_a_fork_that_is_killed(arguments):
    shutil.move = lambda *_: os.kill(os.getpid(), 9)  # A fork moves its checkpoints in last.
    main(arguments)


def by_a_command_killed_at_a_refit(arguments):
    # Sending a job to the sandbox is the first step of a refit.
    socket.send_fds = lambda *_: os.kill(os.getpid(), 9)
    main(arguments)


def by_bare_graph(task, settings, url):
    from langgraph.checkpoint.postgres import PostgresSaver

    with PostgresSaver.from_conn_string(url) as saver:
        graph, config = (
            build_research_graph(saver),
            {"configurable": {"thread_id": settings["out"]}},
        )
        if graph.get_state(config).values.get("settings"):
            graph.invoke(None, config)
        else:
            graph.invoke({"task": task}, config, context=Settings(**settings))


def kill_until_done(lab, target, arguments, seed, signals=(signal.SIGKILL,)):
    """Kill and resume one run until it finishes, check it, and return the number of kills."""
    draw, kills, finished = random.Random(seed), 0, {}
    while not (
        lab.events("end")
        and read_result(lab.folder)["status"] == "finished"
        and finished.get("cleanly")
    ):
        process = start(target, *arguments)
        process.join(draw.uniform(0, 0.5 * 1.15**kills))  # Longer and longer, for a slow machine.
        killed = process.is_alive()
        if killed:
            kill(process, draw.choice(signals))
        assert killed or process.exitcode == 0
        kills += killed
        finished = _finished_commands(lab) | finished | {"cleanly": not killed}
    del finished["cleanly"]
    assert _lines(lab, "starts") == finished and len(finished) == EXPERIMENTS
    check(lab)
    return kills


def _lines(lab, name):
    path = lab.folder.workspace / name
    return Counter(path.read_text().split() if path.exists() else ())


def _finished_commands(lab):
    """How often each experiment that is known to have finished has been started."""
    commands = [event["command"] for event in lab.events("experiment")]
    marks = read_marks(lab.folder.journal)
    if "result" in marks and marks["key"][1]["name"] == "run_experiment":
        commands.append(marks["key"][1]["args"]["command"])
    return {command.split()[1]: _lines(lab, "starts")[command.split()[1]] for command in commands}


def check(lab):
    result = read_result(lab.folder)
    assert lab.server.malformed == []
    assert set(_lines(lab, "calls").values()) == {1}
    assert [
        (each["id"], each["session"], each["approved"], each["rounds"], each["status"])
        for each in result["experiments"]
    ] == [(n, (n + 1) // 2, True, 2, "scored") for n in range(1, EXPERIMENTS + 1)]
    counts = {kind: len(lab.events(kind)) for kind in ("experiment", "verdict", "session", "end")}
    verdicts = 2 * (EXPERIMENTS + 1)  # The closing review has two rounds too.
    assert counts == {"experiment": EXPERIMENTS, "verdict": verdicts, "session": 2, "end": 1}
    assert (result["closing_review"], result["best"], len(lab.events("excluded"))) == (
        "approved",
        2,
        1,
    )
    assert len(lab.events("call")) == len(lab.events("output"))
    assert result["usage"]["socrates"]["calls"] == verdicts
    memory = lab.prompts("socrates")[-1].partition("this is the closing review")[0]
    assert [memory.count(plan["hypothesis"]) for plan in lab.events("plan")] == [
        1
    ] * 2 * EXPERIMENTS
    assert all(memory.count(f"Experiment {n}: validation") == 1 for n in range(1, EXPERIMENTS))
