"""A run's consent to unconfined code, and `--read` and `--env`. The models are scripted."""

import pytest
from lab import bash, call

from socratic import InputError, Settings
from socratic.api import runner
from socratic.tools.sandbox import landlock

ANSWER = call("final_answer", answer="Done.")


def test_code_that_cannot_be_confined_runs_only_with_consent(lab, monkeypatch):
    monkeypatch.setattr(landlock, "version", lambda: 0)
    lab.serve([bash("echo ran"), ANSWER])
    for start in (lab.research, lambda: lab.ask("Why?")):
        with pytest.raises(InputError, match=r"container.*--sandbox none"):
            start()
    assert not lab.out.exists() and not lab.server.requests
    assert lab.ask("Why?", advisor="none", sandbox="none")["sandbox"] == "none"
    with pytest.raises(InputError, match="--sandbox none"):
        lab.resume("More.", sandbox="auto")


def test_the_demos_stored_replies_need_no_consent_and_a_model_does(lab, monkeypatch):
    monkeypatch.setattr(landlock, "version", lambda: 0)
    result = runner.start("dialogue", "demo", Settings(out=lab.out))
    assert (result["status"], result["sandbox"]) == ("finished", "none")
    with pytest.raises(InputError, match="--sandbox none"):
        lab.serve().resume("More.", scientist_model="scientist", base_url=lab.server.url)


def test_code_gets_what_the_user_names(lab, monkeypatch):
    monkeypatch.setenv("SIZE", "1000")
    (rows := lab.root / "rows").write_text("rows ")
    lab.serve([bash(f"cat {rows} ../run.json 2> /dev/null; echo $SIZE"), ANSWER])
    result = lab.ask("Why?", advisor="none", read=["rows", lab.root, "."], env="SIZE")
    assert lab.outputs("bash")[0].startswith("rows ") and lab.outputs("bash")[0].endswith("1000")
    assert ("format" in lab.outputs("bash")[0]) == (result["sandbox"] == "none")
    result = lab.resume("More.", read=[lab.folder.manifest], turns=2)
    assert "--read does not open" in str(result["warnings"])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"read": "nowhere"}, "no readable file or folder"),
        ({"env": "NEVER_SET"}, "NEVER_SET, which is not set"),
        ({"env": "SIZE=10"}, "Export SIZE, and give --env SIZE.$"),
        ({"env": "HOME"}, "has its own"),
    ],
)
def test_a_path_or_variable_that_cannot_be_given_is_refused(lab, settings, message):
    with pytest.raises(InputError, match=message):
        lab.serve().ask("Why?", **settings)
