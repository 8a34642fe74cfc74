"""`--model-option`, from the flag and the variable to the request."""

import pytest
from lab import FINISH, WRITE, propose, run

from socratic.cli.parser import build_parser, given_settings
from socratic.run.errors import InputError
from socratic.run.model_options import for_role
from socratic.run.settings import Settings


def test_the_flag_repeats_and_a_roles_own_option_wins():
    entries = ["socrates.temperature=1", "temperature=0.2", "reasoning_effort=low", 'stop=["a=b"]']
    flags = [word for entry in entries for word in ("--model-option", entry)]
    given = given_settings(build_parser().parse_args(["ask", "?", *flags])).model_option
    assert for_role(given, "socrates") == {
        "temperature": 1,
        "reasoning_effort": "low",
        "stop": ["a=b"],
    }
    assert for_role(given, "scientist")["temperature"] == 0.2


def test_the_variable_holds_several(monkeypatch):
    monkeypatch.setenv("SOCRATIC_MODEL_OPTION", 'thinking={"type": "adaptive"} num_ctx=32768')
    options = for_role(Settings().model_option, "scientist")
    assert options == {"thinking": {"type": "adaptive"}, "num_ctx": 32768}


def test_options_reach_the_server_survive_a_resume_and_can_change(lab):
    lab.serve([WRITE, propose(), run(), propose(), run(2), FINISH])
    lab.research(model_option=["temperature=0.2", "max_tokens=900", "top_k=5", "socrates.seed=1"])
    lab.resume(experiments=2, model_option=["temperature=0.5", "top_k="])
    names = ("temperature", "max_tokens", "top_k", "seed")
    first, *_, last = ([sent.get(name) for name in names] for sent in lab.requests("scientist"))
    assert (first, last) == ([0.2, 900, 5, None], [0.5, 900, None, None])
    assert {sent["seed"] for sent in lab.requests("socrates")} == {1}


@pytest.mark.parametrize(
    "entry",
    [
        "api_key=hunter2",
        "scientist.openai_api_key=hunter2",
        "azure_ad_token=hunter2",
        "aws_secret_access_key=hunter2",
        'default_headers={"X-Team": "hunter2"}',
        'extra_body={"auth": {"apiKey": "hunter2"}}',
        "base_url=https://me:hunter2@localhost/v1",
        'default_query={"key": "hunter2"}',
        "user=hunter2-from-the-environment",
    ],
)
def test_no_key_is_taken_or_shown(entry, monkeypatch):
    monkeypatch.setenv("GROQ_API_KEY", "hunter2-from-the-environment")
    for build in (Settings, lambda **changes: Settings().changed(changes)):
        with pytest.raises(InputError, match="takes no key") as caught:
            build(model_option=[entry])
        assert "hunter2" not in str(caught.value)


def test_names_that_only_sound_like_keys_are_taken():
    entries = ["max_tokens=9", 'thinking={"budget_tokens": 9}', "prompt_cache_key=a"]
    assert Settings(model_option=entries).model_option == entries


@pytest.mark.parametrize(
    ("entry", "said"),
    [("temperature", "KEY=VALUE"), ("plato.seed=1", "no role"), ("stream=true", "cannot set")],
)
def test_a_bad_option_names_its_fault(entry, said):
    with pytest.raises(InputError, match=said):
        Settings(model_option=[entry])
