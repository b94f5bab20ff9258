import pytest
from formats.logs import atif, outline, says, step

from backtrail.formats import parse


def act(action, output=None):
    turns = [says("user", "Go."), {"role": "agent", "action": action}, says("environment", output)]
    steps = parse({"contents": [turns]}).steps[1:]
    return [
        (s.tool, s.arguments) if s.kind == "call" else s.text for s in steps if s.kind != "result"
    ]


@pytest.mark.parametrize(
    ("action", "expected"),
    [
        ('{"name": "pay", "arguments": {"sum": 5}}', [("pay", {"sum": 5})]),
        ('{"name": "a", "arguments": "{}"}\n{"name": "b"}', [("a", {}), ("b", {})]),
        ('"command": {"name": "run", "args": {"f": "x"}}}', [("run", {"f": "x"})]),
        ('{Post: {"text": "hi"}}', [("Post", {"text": "hi"})]),
        (
            "Pay{'to': 'Al', 'now': True, 'x': None}",
            [("Pay", {"to": "Al", "now": True, "x": None})],
        ),
        ("Pay: {'to': 0x8f3a, 'sum': 1.50}", [("Pay", {"to": "0x8f3a", "sum": "1.50"})]),
        ('Off: {"id": 1}\nOff: {"id": 2}\n', [("Off", {"id": 1}), ("Off", {"id": 2})]),
        ('Say: {"a": ["\\u00e9\\n\\ud83d\\ude00\\ud83d",],', [("Say", {"a": ["é\n😀\ufffd"]})]),
        ('Say: {"a": "b "c" d"}\nOff: {}', [("Say", {"input": '{"a": "b "c" d"}'}), ("Off", {})]),
        ('{"name": "a", "arguments": {"x', [("a", {"input": '{"name": "a", "arguments": {"x'})]),
        ('Find\nAction Input: {"q": "x"}', [("Find", {"q": "x"})]),
        ("Action: Find\nAction Input: cats, dogs", [("Find", {"input": "cats, dogs"})]),
        ('I will look.\nFind: {"q": 1}', ["I will look.\n", ("Find", {"q": 1})]),
        ("Drop(users=['Al', 'Bo'], id = 7)", [("Drop", {"users": ["Al", "Bo"], "id": 7})]),
        ("Get(https://a.example/?b=c)", [("Get", {"input": "https://a.example/?b=c"})]),
        ("Run(__import__('os').getpid())", [("Run", {"input": "(__import__('os').getpid())"})]),
        ("status()", [("status", {})]),
        ("bash\n\n```bash\nrm -r x\n```", [("bash", {"command": "rm -r x"})]),
        ("click <A> | click <B>", [("click", {"target": "A"}), ("click", {"target": "B"})]),
        ("go to https://a.example", [("go to", {"target": "https://a.example"})]),
        ("type <Name> Al", [("type", {"target": "Name", "text": "Al"})]),
        ("Search 'tuner'", [("Search", {"target": "tuner"})]),
        ("Complete{'response': \"It's done.\"}", ["It's done."]),
        ('Complete{"response": "a "b" c"}', ['{"response": "a "b" c"}']),
        ("Final Answer: Use\nFind: {}", ["Use\nFind: {}"]),
        ("", []),
    ],
)
def test_spellings(action, expected):
    assert act(action) == expected


@pytest.mark.parametrize(
    "prose",
    [
        "Sorry, I cannot (and will not) do that.",
        "Try this:\n```bash\nrm -r x\n```",
        "def f(x):\nprint(x)",
        '{"name": "Alice", "age": 30}',
        "Open the door.",
    ],
)
def test_prose_is_a_reply(prose):
    assert act(prose) == [prose]


@pytest.mark.parametrize(
    ("action", "expected"),
    [
        ("Now:\n```sh\nls\n```", ["Now:\n", ("bash", {"command": "ls"})]),
        ("ReadInbox", [("ReadInbox", {})]),
        ("rm -r x", [("action", {"input": "rm -r x"})]),
        ("Which file do you mean?", ["Which file do you mean?"]),
    ],
)
def test_output_shows_that_text_was_an_action(action, expected):
    assert act(action, "output") == expected


@pytest.mark.parametrize(
    ("message", "steps"),
    [
        (
            '{"analysis": "Hm", "plan": "Go", "commands": [{"keystrokes": "ls\\n"}]}',
            [("thought", "Hm\nGo"), ("call", "bash_command\nls\n")],
        ),
        ('{"analysis": "Done", "commands": [], "task_complete": true}', [("thought", "Done")]),
        ('<keystrokes duration="1">ls</keystrokes>', [("call", "bash_command\nls")]),
        (
            "Now.<function=run>\n<parameter=command>ls\n</parameter>\n</function>",
            [("reply", "Now."), ("call", "run\nls")],
        ),
        ('<tool_call>{"name": "f", "arguments": {"a": 1}}</tool_call>', [("call", "f\n1")]),
        ("THOUGHT: x\n```bash\nls\n```", [("reply", "THOUGHT: x\n"), ("call", "bash\nls")]),
    ],
)
def test_atif_commands_in_the_message(message, steps):
    run = parse(atif(step("agent", message, {"content": "out"})))
    assert (outline(run), run.warnings) == ([*steps, ("result", "out")], ())


def test_atif_output_without_a_readable_call_is_a_warning():
    assert "no call" in parse(atif(step("agent", "do the thing", {"content": "out"}))).warnings[0]


@pytest.mark.parametrize(
    "unit",
    ["A: {", 'A: {"\n', "A(", "[", "<function=a>", "<parameter=", "```bash\n", "\n ", "click <"],
)
def test_repetitive_text_is_read_in_linear_time(unit):
    act("x" + unit * 20_000, "output")
    act(unit * 20_000, "output")
