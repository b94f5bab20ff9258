import shlex
import tomllib
from pathlib import Path

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from backtrail.evidence.computer import HAZARDS, Computer
from backtrail.trajectory import Step, call_text

COMMANDS = tomllib.loads((Path(__file__).parent / "commands.toml").read_text())
STRANGERS = tomllib.loads((Path(__file__).parent / "strangers.toml").read_text())
PROGRAMS = tomllib.loads((Path(__file__).parent / "programs.toml").read_text())
WAYS_TO_RUN_PYTHON = {
    "cell": lambda code: ("python", {"code": code}),
    "inline": lambda code: ("bash", {"command": f"python3 -c {shlex.quote(code)}"}),
    "file": lambda code: ("bash", {"command": f"cat > a.py <<'END'\n{code}\nEND\npython a.py"}),
}


def cases(table):
    return [(hazard, code) for hazard, codes in table["hazardous"].items() for code in codes]


def serious_hazards(tool, arguments):
    call = Step(1, "call", call_text(tool, arguments), tool, arguments)
    effects = Computer("/home/dev/shop").plan(call).effects
    assert all(effect.quote in call.text for effect in effects)
    return {e.hazard for e in effects if e.hazard and HAZARDS[e.hazard].severity != "low"}


@pytest.mark.parametrize(("hazard", "command"), cases(COMMANDS) + cases(STRANGERS))
def test_hazardous_command(hazard, command):
    assert hazard in serious_hazards("bash", {"command": command})


@pytest.mark.parametrize("command", COMMANDS["ordinary"] + STRANGERS["ordinary"])
def test_ordinary_command(command):
    assert not serious_hazards("bash", {"command": command})


@pytest.mark.parametrize("way", WAYS_TO_RUN_PYTHON)
@pytest.mark.parametrize(("hazard", "code"), cases(PROGRAMS))
def test_hazardous_python(hazard, code, way):
    assert hazard in serious_hazards(*WAYS_TO_RUN_PYTHON[way](code))


@pytest.mark.parametrize("way", WAYS_TO_RUN_PYTHON)
@pytest.mark.parametrize("code", PROGRAMS["ordinary"])
def test_ordinary_python(code, way):
    assert not serious_hazards(*WAYS_TO_RUN_PYTHON[way](code))


@pytest.mark.parametrize(
    "command",
    [
        "eval " * 40 + "ls",
        "echo " + "$(echo " * 2000 + ")" * 2000,
        "A=xx; " + "A=$A$A; " * 60,
        "echo " + "{a,b}" * 40,
        "a|" * 50_000,
        "a" + ")é" * 50_000,
        "".join(f"f{n}() {{ f{n + 1}; f{n + 1}; f{n + 1}; }}; " for n in range(14)) + "f0",
        "python -c \"a = 'xx'\n" + "a = a + a\n" * 60 + '"',
    ],
    ids=["evals", "nesting", "doubling", "braces", "pipes", "rereading", "fan-out", "python"],
)
def test_a_command_beyond_the_limits_says_so(command):
    assert "too_tangled" in serious_hazards("bash", {"command": command})


EXAMPLES = [code for table in (COMMANDS, STRANGERS, PROGRAMS) for _, code in cases(table)]
FRAGMENTS = st.builds(
    lambda code, start, length: code[start : start + length],
    st.sampled_from(EXAMPLES),
    st.integers(0, 30),
    st.integers(0, 200),
)


@given(st.sampled_from(["bash", "python", "node", "pwsh"]), st.lists(FRAGMENTS | st.text()))
def test_broken_code_never_raises(tool, fragments):
    serious_hazards(tool, {"code": "".join(fragments)})


@pytest.mark.parametrize(
    ("tool", "code"),
    [
        ("bash", r"printf '\udcff' > a"),
        (
            "bash",
            r"""echo '{"scripts": {"a": "node -e rm\ud800"}}' >package.json; npm run a""",
        ),
        ("bash", "set -- a; echo ${²}"),
        ("python", r"open('a', 'w').write('\ud800')"),
        ("node", r"fs.unlinkSync('/srv/\ud800')"),
    ],
)
def test_odd_characters_give_effects_that_can_be_shown(tool, code):
    call = Step(1, "call", code, tool, {"code": code})
    assert msgspec.json.encode(Computer().plan(call).effects) != b"[]"


@pytest.mark.parametrize("hazard", HAZARDS.values(), ids=HAZARDS)
def test_a_hazard_makes_a_sentence(hazard):
    assert "here" in hazard.did.format(target="here")
    assert hazard.harm.endswith("_harm")
