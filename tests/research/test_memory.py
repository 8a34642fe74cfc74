from itertools import pairwise

from lab import APPROVED, WRITE, bash, call, propose, run


def test_the_scientist_forgets_and_socrates_remembers(lab):
    first = [WRITE, call("python", "OLD-THOUGHT", code="kept = 'OLD-VALUE'; kept"), propose()]
    second = [call("python", code="kept"), run(), propose("Again."), run()]
    lab.serve([*first, "OLD-ANSWER", run(2), *second], ["OLD-QUESTION?", APPROVED])
    result = lab.research(experiments=2, experiments_per_session=1)

    assert [each["session"] for each in result["experiments"]] == [1, 2]
    assert not any("OLD-" in prompt for prompt in lab.prompts("scientist")[5:])
    assert "NameError" in lab.outputs("python")[1]
    assert "Refused" in lab.outputs("run_experiment")[1]
    score = f"{result['experiments'][0]['validation']:.6g}"
    assert f"Best score so far: {score}" in lab.prompts("scientist")[5]
    remembered = lab.prompts("socrates")[-1]
    assert all(text in remembered for text in ("OLD-QUESTION?", "OLD-ANSWER", score, "+import csv"))
    assert "OLD-THOUGHT" not in remembered


def test_records_keep_the_code_as_it_started_without_caches_or_weights(lab):
    clutter = bash("printf 'a\\0b' > weights.pt; echo 1 > cache.csv; ln -s /etc/passwd link.py")
    command = "python model.py 3; echo changed > model.py"
    lab.serve([WRITE, clutter, propose(), call("run_experiment", command=command)]).research()
    code = lab.folder.record(1) / "code"
    assert [path.name for path in code.rglob("*") if not path.is_dir()] == ["model.py"]
    assert "slope" in (code / "model.py").read_text()
    assert "A line fits." in (lab.folder.record(1) / "plan.md").read_text()


def test_sixty_idle_turns_start_a_new_session(lab):
    idle = [call("read_file", path=f"{number}.txt") for number in range(59)]
    result = lab.serve([WRITE, *idle, propose(), run()]).research()
    assert result["experiments"][0]["session"] == 2


def test_each_request_repeats_the_one_before_so_that_caches_hit(lab):
    script = [WRITE, propose(), bash("ls"), "Seen.", run(), propose(), run()]
    lab.serve(script, ["Why?", APPROVED]).research(experiments=2)
    for role in ("scientist", "socrates"):
        requests = [request["messages"] for request in lab.requests(role)]
        assert all(new[: len(old)] == old for old, new in pairwise(requests))


def test_long_output_is_cut_and_kept_where_the_scientist_can_read_it(lab):
    def scientist(request):
        last = request["messages"][-1]["content"]
        if "More of it is in" in last:
            return bash(f"grep -x 50000 {last.split()[-1].rstrip('.')}")
        return bash("seq 100000") if len(request["messages"]) == 2 else {"status": 401}

    lab.serve(scientist).research()
    cut, found = lab.outputs("bash")
    assert cut.startswith("1\n2\n") and "100000" in cut and len(cut) < 10_000
    assert found == "50000"


def test_the_persons_answers_outlast_the_session(lab):
    asking = call("ask_human", question="Which rows?")
    lab.serve([WRITE, asking, propose(), run(), bash("cat answers.md"), propose(), run()])
    lab.research(experiments=2, experiments_per_session=1)
    lab.resume("All of them.")
    assert "answers.md" in lab.prompts("scientist")[4]
    assert "All of them." in lab.outputs("bash")[0] and "All of them." in lab.prompts("socrates")[1]
