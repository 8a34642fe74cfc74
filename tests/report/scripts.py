"""Run folders with scripted transcripts. No model wrote or read any of this at test time."""

import base64
import time

from socratic.run.folder import FORMAT, RunFolder
from socratic.run.result import summarize
from socratic.run.settings import Settings
from socratic.run.transcript import append

MODELS = dict.fromkeys(("scientist", "socrates", "proofreader"), "scripted:model")

PNG = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)


class Script:
    def __init__(self, root, graph="research", subject="/home/private/houses"):
        self.folder, self.events = RunFolder(root / "run"), []
        self.graph, self.subject = graph, subject
        self.folder.write_manifest(
            {"format": FORMAT, "graph": graph, "thread": "t", "subject": subject, "settings": {}}
        )
        self.folder.checkpoints.touch()

    def say(self, kind, **fields):
        self.events.append(
            {"kind": kind, "time": time.time(), "seconds": len(self.events), **fields}
        )
        with self.folder.transcript.open("ab") as file:
            append(file, self.events[-1])
        return self

    def result(self):
        return summarize(self.folder, self.events, live=False)

    def start(self, settings=(), **fields):
        defaults = {"graph": self.graph, "subject": self.subject, "sandbox": "landlock"}
        defaults |= {"replay": False, "metric": "rmse", "maximize": False, "scoring": "sealed"}
        settings = Settings.stored(dict(settings)).model_dump()
        return self.say("start", **defaults | fields, models=MODELS, settings=settings)

    def usage(self, role="scientist", cost=0.25):
        return self.say("usage", role=role, input_tokens=2000, output_tokens=500, cost=cost)

    def tool(self, name, output="done", ran=True, speaker="scientist", **args):
        self.say("call", speaker=speaker, name=name, args=args)
        return self.say("output", speaker=speaker, name=name, text=output, ran=ran)

    def plan(self, hypothesis="Size drives price.", methodology="Fit a line.", answers=""):
        plan = {"hypothesis": hypothesis, "methodology": methodology, "answers": answers}
        plan["expected_outcome"] = "It beats the mean."
        return self.speaking_tool("propose_experiment", "plan", plan)

    def speaking_tool(self, name, kind, args, **fields):
        self.say("call", speaker="scientist", name=name, args=args).say(kind, **args, **fields)
        return self.say("output", speaker="scientist", name=name, text="Sent.", ran=True)

    def answers(self, text):
        return self.say("message", speaker="scientist", text=text).say("answers", text=text)

    def proofread(self, text="[OK]", final=False):
        self.say("message", speaker="proofreader", text=text)
        return self.say("proofread", passed=text == "[OK]", text=text, final=final)

    def verdict(self, *questions, round=1, **fields):
        defaults = {"outcome": "questions" if questions else "approved", "neutral": False}
        defaults |= {"text": " ".join(questions) or "[APPROVED]", "questions": list(questions)}
        return self.say("verdict", round=round, rounds=3, **defaults | fields)

    def experiment(self, id, score, code="print(1)\n", log="trained", **fields):
        (self.folder.record(id) / "code").mkdir(parents=True, exist_ok=True)
        (self.folder.record(id) / "code/train.py").write_text(code, errors="replace")
        (self.folder.record(id) / "log.txt").write_text(log, errors="replace")
        failed = score is None and "claimed" not in fields
        defaults = {
            **{"session": 1, "approved": True, "rounds": 1, "claimed": None, "attempts": 1},
            **{"within_noise": None, "hypothesis": f"Idea {id}", "command": "python train.py"},
            "status": "failed" if failed else "scored",
            "validation_interval": score and [score * 0.95, score * 1.05],
            "fault": "It wrote no submission.csv." if failed else None,
            "duration": 3.2,
        }
        self.say("call", speaker="scientist", name="run_experiment", args={"command": "python t"})
        self.say("experiment", id=id, validation=score, **defaults | fields)
        return self.say("output", speaker="scientist", name="run_experiment", text=log, ran=True)

    def saved(self, files, experiment=None, answer=None):
        home = self.folder.outputs / f"{experiment}-{answer}"
        home.mkdir(parents=True, exist_ok=True)
        for name, content in files.items():
            (home / name).write_bytes(content)
        paths = [f"outputs/{home.name}/{name}" for name in files]
        return self.say("files", paths=paths, experiment=experiment, answer=answer)

    def proposal(self, answer, checks="Checked with SymPy."):
        parts = {"answer": answer, "assumptions": "", "steps": "Factor it.", "checks": checks}
        fields = {"speaker": "scientist", "problem": "Solve it."}
        return self.speaking_tool("final_answer", "proposal", parts, **fields)

    def end(self, reason="experiments", holdouts=(), **fields):
        holdouts = {
            str(id): {"holdout": score, "holdout_interval": [score * 0.9, score * 1.1]}
            for id, score in dict(holdouts).items()
        }
        defaults = dict.fromkeys(("answer", "constant", "refit", "submission", "rerun", "error"))
        return self.say("end", reason=reason, holdouts=holdouts, **defaults | fields)


def research(root, extra="", **start):
    """A run with one of everything. `extra` ends each text that comes from outside."""
    run = Script(root).start(**start).say("session", number=1, why="start").usage()
    run.say("note", text="Two columns are empty." + extra, warning=True)
    run.say("message", speaker="scientist", text="I will look at the **data** first." + extra)
    run.tool("bash", "id,area,price\n1,80,200\n2,95,260" + extra, command="head train.csv" + extra)
    run.plan("Size drives price." + extra, "Fit a line on all the columns of the table.")
    run.usage("socrates").say("withheld", text="Try XGBoost." + extra, why="It is advice." + extra)
    run.verdict("Is each column known before the sale?" + extra, "How skewed is the price?")
    run.tool("python", "tax 0.99" + extra, code="train.corr()" + extra)
    run.plan(
        "Size drives price." + extra,
        "Fit a line on the logarithm, without tax, using the columns of the table." + extra,
        answers="No: tax is computed from the price." + extra,
    )
    run.verdict(round=2).experiment(1, 0.2, "fit(line)\n" + extra, "first log" + extra, rounds=2)
    run.plan("Trees find interactions.").verdict().experiment(2, None, fault="It crashed." + extra)
    run.experiment(2, 0.15, "fit(trees)\n", attempts=2, claimed=0.11)
    run.plan("Tune on the test rows.").verdict("Which rows tune it?")
    run.answers("The test rows." + extra).verdict("What is left to test?", round=2)
    run.say("deadlock", outcome="rejected").say("session", number=2, why="plan rejected" + extra)
    run.plan("A blend is steadier.").verdict("Why would it be?")
    run.say("deadlock", outcome="proceeded")
    run.experiment(3, 0.16, session=2, approved=False, hypothesis="Blend" + extra)
    return run.end(
        holdouts={1: 0.21, 2: 0.17, 3: 0.165},
        constant={"validation": 0.4, "holdout": 0.41},
        answer="Trees won." + extra,
        submission=True,
        refit=True,
    )


def delivered(root, extra=""):
    """A run in which a question costs a column, and an ensemble is delivered with a doubt."""
    split = {"by": "group", "columns": ["street" + extra], "why": "a random split flattered"}
    about = {"targets": ["price" + extra], "table": "train.csv", "split": split}
    run = Script(root).start({"goal": "Price a home before its sale." + extra}, **about).usage()
    run.plan().verdict().experiment(1, 0.02, claimed=0.01).plan("Add trees.")
    run.verdict("When is the tax known?")
    why = "It is computed from the price." + extra
    run.say("dropped", columns=["tax" + extra], by="scientist", why=why, before=0.02, excluded=[1])
    run.plan("Add trees, without tax.", answers="After the sale.").verdict(round=2)
    run.experiment(2, 0.15).plan("A line.").verdict().experiment(3, None).experiment(3, 0.16)
    run.say("closing", reason="experiments")
    run.speaking_tool("finish", "report", {"text": "The blend is ready." + extra})
    doubts = ["Will next year's prices be like these?" + extra]
    run.verdict(*doubts).say("closed", outcome="doubts", doubts=doubts)
    model = {"experiments": {"2": 0.6, "3": 0.4}, "validation": 0.14, "holdout": 0.145}
    model |= {"holdout_interval": [0.13, 0.16], "columns": ["area" + extra, "year", "street"]}
    model["leans_on"] = {"year": 0.05, "area" + extra: 0.2, "street": -0.001}
    first = "It is better than a constant guess beyond noise."
    second = (
        "Research beat the baseline beyond noise: rmse 0.145 against 0.175 on the holdout, a gain "
        "of 0.03 (17.1%). Research took $1.20, 250,000 tokens and 12m 5s."
    )
    points = [[n / 10, n / 10 + (n * 7 % 5 - 2) / 8] for n in range(60)]
    return run.end(
        holdouts={1: 0.021, 2: 0.17, 3: 0.165},
        constant={"validation": 0.4, "holdout": 0.41},
        verdict={"outcome": "better", "text": f"{first} {second}", "baseline": {"text": second}},
        baseline={"validation": 0.17, "holdout": 0.175, "holdout_interval": [0.16, 0.19]},
        holdout_plots=[{"target": "price" + extra, "rows": 60, "points": points}],
        **{"delivered": model, "predictor": "saved", "refit": True, "rerun": True},
    )


def tree(root, count=24):
    """Sixteen drafts, and a line that grows from the last. The last experiment is the best."""
    run = Script(root).start({"search": "tree", "workers": 2, "experiments": count})
    for id in range(1, count + 1):
        parents = [] if id <= 16 else [id - 1]
        facts = {"attempts": 1, "worker": 1, "hypothesis": "An idea.", "command": "train"}
        run.plan().verdict().say("launch", id=id, parents=parents, **facts)
        run.experiment(id, 1 / id, parents=parents)
    return run


def dialogue(root, extra="", passed=True):
    question = "What solves x**2 = 4?" + extra
    run = Script(root, "dialogue", question).start(metric=None, scoring=None)
    run.say("problem", text=question).say("turn", number=1, speaker="socrates").usage("socrates")
    run.say("message", speaker="socrates", text="Surely x = 2, as 1*2*2 is 4." + extra)
    run.proofread("You lost a root." + extra)
    run.say("turn", number=2, speaker="scientist")
    run.tool("python", "[-2, 2]" + extra, code="solve(x**2 - 4)" + extra)
    run.tool("wolfram_alpha", "No app id is set.", ran=False, query="roots")
    run.proofread().proposal("x = ±2" + extra)
    run.proofread("[OK]" if passed else "Unchecked.", final=True)
    return run.end("answer", answer="x = ±2" + extra) if passed else run.end("turns")


def long_research(root, count=100, ended=True):
    run = Script(root).start({"experiments": count})
    for id in range(1, count + 1):
        session = (id + 2) // 3
        if id % 3 == 1:
            run.say("session", number=session, why="three experiments done")
        for step in range(4):
            run.usage().tool("bash", f"row {id} {step}\n" * 500, command=f"ls {id}")
        run.plan(f"Idea {id} helps. " * 5, f"Fit model {id} with care. " * 20)
        run.verdict(f"Why {id}?", "What could leak?").tool("python", "0.3", code=f"check({id})")
        run.plan(f"Idea {id} helps. " * 5, f"Fit model {id} with folds. " * 20, f"As {id} shows.")
        code = "".join(f"step_{n} = {id if n % 9 == 0 else 0}\n" for n in range(200))
        score = 0.1 + 0.3 / (id + 2) + id % 7 / 500
        run.verdict(round=2).experiment(id, score, code, f"epoch {id}\n" * 9000, session=session)
    holdouts = {id: 0.11 + 0.3 / (id + 2) for id in range(1, count + 1)}
    return run.end(holdouts=holdouts) if ended else run
