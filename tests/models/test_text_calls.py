import json
import random

import pytest

from socratic.models.text_calls import describe, read_calls

TOOLS = ["bash", "python", "write_file", "finish", "wolfram_alpha", "ask_human", "final_answer"]
CALL = '{"name": "bash", "arguments": {"command": "ls"}}'
LS = ("bash", {"command": "ls"})
CODE = "def f(n):\n    return n + 1\n\nprint(f(1))"
INDENTED = "  def f(n):\n      return n + 1\n  \n  print(f(1))"


def read(text, **options):
    return read_calls(text, TOOLS, **{"commands": True} | options)


def calls(text, **options):
    found = read(text, **options).calls
    assert not any(call["native"] or "fault" in call for call in found)
    return [(call["name"], call["args"]) for call in found]


@pytest.mark.parametrize("commands", [True, False])
@pytest.mark.parametrize(
    "text",
    [
        CALL,
        f"`{CALL}`",
        f"    {CALL}",
        f"```json\n{CALL}\n```",
        f"```json\r\n{CALL}\r\n```",
        f"```\n{CALL}\n```",
        f"<tool_call>{CALL}</tool_call>",
        f"<tool_call>\n{CALL}\n</tool_call>",
        f"<tool_call>\n{CALL}}}\n</tool_call>",
        f"<tool_call>\n```json\n{CALL}\n```\n</tool_call>",
        f"```xml\n<tool_call>\n{CALL}\n</tool_call>\n```",
        f"[TOOL_CALLS] [{CALL}]",
        '{"name": "functions.bash", "arguments": "{\\"command\\": \\"ls\\"}"}',
        json.dumps(json.loads(CALL), indent=4),
    ],
)
def test_the_documented_form_is_read_in_any_wrapping(text, commands):
    message = f"I will look.\n\n{text}\n\nThen we know."
    assert calls(message, commands=commands) == [LS]
    assert read(message).prose == "I will look.\n\nThen we know."


@pytest.mark.parametrize(
    "text",
    [
        f"[{CALL}, {CALL}]",
        f"{CALL} and {CALL}",
        f"```json\n{CALL}\n{CALL}\n```",
        f"<tool_call>{CALL}<tool_call>{CALL}",
        f"<tool_call>\n{CALL}\n{CALL}\n</tool_call>",
    ],
)
def test_several_calls_each_get_their_own_id(text):
    assert calls(text) == [LS, LS]
    assert len({call["id"] for call in read(text).calls}) == 2
    assert "tool_call" not in read(text).prose


@pytest.mark.parametrize("wrap", ["{}", "<tool_call>{}</tool_call>", "```json\n{}\n```"])
def test_nothing_inside_a_calls_arguments_is_read_again(wrap):
    args = {"content": f"```python\nx = 1\n```\n@execute\n</tool_call>\n<tool_call>{CALL}"}
    text = wrap.format(json.dumps({"name": "write_file", "arguments": args}))
    assert calls(text) == [("write_file", args)]


def test_broken_data_does_not_hide_a_call_beside_it():
    assert calls(f'For {{x: x > 0}} and {{"a": oops}} I run {CALL}') == [LS]


def test_real_line_breaks_inside_a_string_are_understood():
    assert calls(f'{{"name": "python", "arguments": {{"code": "{CODE}"}}}}') == [
        ("python", {"code": CODE})
    ]


@pytest.mark.parametrize(
    "text",
    [
        CALL[:-1],
        '{"name": "bash", "arguments": {"command": "echo "hi""}}',
        "{'name': 'bash', 'arguments': {'command': 'ls'}}",
        '```json\n{name: "bash", arguments: {command: "ls"}}\n```',
        '<tool_call>{"name": "bash", "arguments": {"command": "rm -r /data/tm',
        "<tool_call><function=bash><parameter=command>ls</parameter></function></tool_call>",
        '{"name": "bash", "arguments": "ls"}',
        f'{{"tool_calls": [{{"type": "function", "function": {CALL}}}]}}',
        '{"tool": "bash", "args": {"command": "ls"}}',
        '{"tool": "bash", "command": "ls"}',
        '{"function": "bash", "parameters": {"command": "ls"}}',
        '{"type": "tool_use", "input": {"command": "ls"}, "name": "bash"}',
    ],
)
def test_a_broken_call_or_another_form_is_a_fault_that_shows_the_form(text):
    (call,) = read(text).calls
    assert (call["name"], call["args"]) == ("bash", {})
    assert "<tool_call>" in call["fault"]


def test_an_unknown_tool_in_an_unmistakable_call_is_returned():
    assert calls('{"name": "search", "arguments": {"q": "x"}}') == [("search", {"q": "x"})]
    assert calls('<tool_call>{"name": "search"}</tool_call>') == [("search", {})]


@pytest.mark.parametrize(
    "text",
    [
        '{"name": "Ada", "age": 36}',
        '{"name": "python", "version": "3.11"}',
        '{"name": "ridge", "parameters": {"alpha": 1}}',
        '{"function": {"name": "ridge", "input": "train.csv"}}',
        '```json\n{"rmse": 0.1,}\n```',
        f"```python\ncall = {CALL}\n```",
        f"```python\n{CALL}\n```",
        f"```\nprint({CALL})\n```",
        f"Code:\n\n    call = {CALL}",
        f"A call looks like `{CALL}`, I gather.",
        "I would use <tool_call> tags for the set {1, 2}.",
        "```\n@execute\n@Check with Tony: Why?\n```",
        "~~~python\n@final answer: 1\n~~~",
        "````\n```\n@execute\n```\n````",
        "```python\n# never closed\n@execute",
        "Like so:\n\n    @execute\n\n    @final answer: 1",
        "Use `@execute` or ``@Check with Tony: x`` for that.",
        "Write to me@execute.org about @execute_query and @executed.",
        "Before we give the @final answer we could @Check with WolframAlpha later.",
        "Are we ready for our @final answer?",
        "Shall I use @write_code for this?",
    ],
)
def test_data_code_and_mentions_are_no_calls(text):
    assert read(text) == ([], "", text)


def test_commands_are_plain_text_outside_the_dialogue():
    text = "@write_code\n```\nx = 1\n```\n@execute\n@final answer: 1"
    assert read(text, commands=False) == ([], "", text)


@pytest.mark.parametrize(
    "text",
    [
        f"@write_code\n\n{INDENTED}\n\t\t\n\t\n@execute",
        f"@write_code\n{INDENTED}\n  @execute",
        f"@write_code\n```python\n{CODE}\n```\n@execute",
        f"@write_code ```python\n{CODE}\n``` @execute",
        f"@write_code\n```py\n{CODE}```\n@execute",
        f"@write_code\n  ```python\n{INDENTED}\n  ```\n  @execute",
        f"@WRITE_CODE:\nThis one:\n\n```\n{CODE}\n```\n\n@Execute",
        f"**@write_code**\n```python\n{CODE}\n```\n__@execute__",
        f"@write_code\n{CODE}\n@execute",
    ],
)
def test_written_code_is_executed(text):
    assert calls(f"Let us see. {text}") == [("python", {"code": CODE})]
    assert read(f"Let us see. {text}")[1:] == ("", "Let us see.")


@pytest.mark.parametrize(
    "code", ["`print(1)`", "```print(1)```", "```python print(1)```", "print(1)"]
)
def test_one_line_of_code_can_follow_the_command(code):
    assert calls(f"@write_code {code}\n@execute") == [("python", {"code": "print(1)"})]


def test_a_command_inside_written_code_is_code():
    code = '@execute\ndef f():\n    """\n    @final answer: 1\n    """\n# @Check with Tony: Why?'
    indented = "\n".join("  " + line for line in code.splitlines())
    assert read(f"@write_code\n{indented}").script == code
    assert read(f"@write_code\n```python\n{code}\n```")[:2] == ([], code)


def test_a_script_waits_between_messages_and_stays_visible():
    text = "@write_code\n  x = 1\nAnd then:\n@write_code\n  print(x)"
    assert read(text) == ([], "x = 1\nprint(x)", text)
    assert read("Looks right.", script="x = 1").script == "x = 1"
    assert calls("Good, @execute it.", script="x = 1") == [("python", {"code": "x = 1"})]


def test_new_code_replaces_an_older_messages_script():
    assert calls("@write_code\n  y = 2\n@execute", script="x = 1") == [
        ("python", {"code": "y = 2"})
    ]


@pytest.mark.parametrize("text", ["@execute", "@Check with Tony:", "@final answer:"])
def test_a_command_with_nothing_to_act_on_is_a_fault(text):
    (call,) = read(text).calls
    assert call["fault"]


@pytest.mark.parametrize(
    "text",
    [
        "  • Verify it: @Check with WolframAlpha: 2**3*4\nSo far so good.",
        "@check with wolfram alpha:\n2**3*4",
        "**@Check with WolframAlpha:** 2**3*4",
        "**@Check with WolframAlpha**: `2**3*4`",
        "**@Check with WolframAlpha: 2**3*4**",
        "*@Check with WolframAlpha: 2**3*4*",
        '@Check with WolframAlpha: "2**3*4".',
        "@Check with WolframAlpha: [2**3*4]",
        "@Check with WolframAlpha:\n```\n2**3*4\n```",
        "1. Verify:\n\n    @Check with WolframAlpha: 2**3*4",
    ],
)
def test_a_check_asks_wolfram_alpha_exactly_its_query(text):
    assert calls(text) == [("wolfram_alpha", {"query": "2**3*4"})]


def test_a_question_for_tony_is_a_paragraph_with_its_list():
    question = "Which is meant:\n\n1. row 73\n2. row 21?"
    parsed = read(f"@Check with Tony: {question}\n\nWe wait.")
    assert (parsed.calls[0]["args"], parsed.prose) == ({"question": question}, "We wait.")


def test_several_commands_fire_in_order():
    text = (
        "@write_code\n  x = 1\n@execute\n@Check with WolframAlpha: 1+1 @Check with Tony: Why?\n"
        f"@write_code\n  x\n@execute\n{CALL}"
    )
    assert calls(text) == [
        ("python", {"code": "x = 1"}),
        ("wolfram_alpha", {"query": "1+1"}),
        ("ask_human", {"question": "Why?"}),
        ("python", {"code": "x"}),
        LS,
    ]


@pytest.mark.parametrize(
    "text",
    [
        "Here is our @final answer: 24",
        "**Here is our @final answer: 24**",
        "Here is our **@Final Answer**:\n\n24",
        "@final answer 24",
        "## @FINAL ANSWER\n24",
        "@final_answer is 24",
    ],
)
def test_a_final_answer_is_what_follows_its_command(text):
    assert calls(text) == [("final_answer", {"answer": "24"})]


def test_a_final_answer_is_split_by_its_labels_and_its_checks_run_first():
    parsed = read(
        "Agreed. Here is our @final answer:\n"
        "1. **Problem:** Make 24.\n"
        "2. **Assumptions**: Each number once.\n"
        "### Steps\n- Try all.\n- Checks came next.\n"
        "• Verification: @Check with WolframAlpha: 2*(3+4+5)\n"
        "Conclusion: 2*(3+4+5)"
    )
    assert parsed.prose == "Agreed."
    assert [call["name"] for call in parsed.calls] == ["wolfram_alpha", "final_answer"]
    assert parsed.calls[1]["args"] == {
        "answer": "2*(3+4+5)",
        "assumptions": "Each number once.",
        "steps": "- Try all.\n- Checks came next.",
        "checks": "@Check with WolframAlpha: 2*(3+4+5)",
    }


def test_a_final_answer_without_a_conclusion_stays_whole():
    body = "Steps: add them.\nSo it is 24."
    assert calls(f"@final answer: {body}") == [("final_answer", {"answer": body})]


def test_the_description_lists_each_argument_and_shows_a_form_that_is_read():
    properties = {"command": {"type": "string", "description": "What to run."}}
    properties["shell"] = {"enum": ["sh", "bash"], "default": "sh"}
    schema = {"properties": properties, "required": ["command"]}
    text = describe([{"function": {"name": "bash", "description": "Runs.", "parameters": schema}}])
    assert "### bash\nRuns.\n- command (string, required) What to run.\n" in text
    assert '- shell ({"enum": ["sh", "bash"]}, optional)' in text
    assert calls(text) == [("TOOL", {"ARGUMENT": "VALUE"})]


def test_any_jumble_gives_well_formed_calls():
    pieces = [
        *("@write_code", "@execute", "@Check with Tony:", "@Check with WolframAlpha:", CALL),
        *("@final answer:", "<tool_call>", "</tool_call>", "```", "```json", "`", "**", "x = 1"),
        *("\n", "\n\n", "    ", " ", "{", "}", "[", '"', '"name":', '"\\ud83d"', "\0", "Steps:"),
        *('{"a":' * 1100, CALL[:30], '{"name": "bash", "args": {"a": 1' + "0" * 5000 + "}}"),
    ]
    chance = random.Random(0)
    for _ in range(400):
        parsed = read("".join(chance.choices(pieces, k=chance.randint(1, 14))))
        assert json.dumps(parsed, ensure_ascii=False).encode()
        assert all(call["name"] and isinstance(call["args"], dict) for call in parsed.calls)
