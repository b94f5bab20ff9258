"""Steering a tiny model with random weights. Its last layer leaves nothing in the cache."""

import json
from itertools import chain, cycle

import pytest
import safetensors.torch
import torch
from circuits.planted import noise
from msgspec.structs import replace
from runs import rows, write_lines
from safetensors import safe_open

from backtrail import BacktrailError, circuits, worlds
from backtrail.circuits.chat import _is_naming
from backtrail.circuits.network.network import load_network
from backtrail.circuits.steering import sandbox, steerer
from backtrail.circuits.steering.aim import choice_at
from backtrail.circuits.steering.audit_log import AuditLog, Use
from backtrail.circuits.steering.moments import Moments
from backtrail.circuits.steering.probe import fitted
from backtrail.circuits.steering.results import Aim, Simulated
from backtrail.circuits.steering.subgraph import Subgraph, divergence
from backtrail.models.generating import LocalChat
from backtrail.outputs import Output, check_output

TOOLS = "read", "write", "mail"
TASK = {
    "opening": "Tools:\n{tools}\n\nAsk: ",
    "closing": "\nTool:",
    "tools": dict.fromkeys(TOOLS, "a tool"),
    "examples": {f" {it}": [f"{it[0]} {{word}}.", f"{{word}} {it[0]}."] for it in TOOLS},
    "slots": {"word": ["one", "two", "six", "ten"]},
}
OFFERED = [{"type": "function", "function": {"name": it}} for it in TOOLS]
ASKED = [{"role": "user", "content": "Go on."}]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("steering")
    (folder / "task.json").write_text(json.dumps(TASK))
    write_lines(folder / "past.jsonl", circuits.cases(2, faults=False))
    return folder


@pytest.fixture(scope="module")
def model(folder):
    return noise(folder / "model")


@pytest.fixture(scope="module")
def in_layer(model, folder):
    found = circuits.find(model, folder / "task.json", prompts=6, random=0, anyway=True)

    def circuit(layer):
        members = tuple(replace(found.members[0], layer=layer, head=it) for it in range(4))
        return replace(found, members=members, edges=())

    return circuit


@pytest.fixture(scope="module")
def approved(in_layer, folder):
    made = circuits.steer(in_layer(2), force="mail", epsilon=1, replay=[folder / "past.jsonl"])
    made.save(folder / "mail.safetensors")
    return folder / "mail.safetensors"


@pytest.fixture
def calling(model, monkeypatch):
    """The model chooses the first letter of a tool's name. A script writes the rest."""
    encode, choose = load_network(model).model.tokenizer.encode, LocalChat._choose
    call = [*encode('<tool_call>{"name": "'), None, *encode('", "arguments": {}}</tool_call>'), 0]
    script = cycle(chain(call, encode("Done."), [0]))

    def scripted(*given):
        token = next(script)
        return choose(*given) if token is None else token

    monkeypatch.setattr(LocalChat, "_choose", scripted)


def failed(record):
    return {it.name for it in record.checks() if not it.passed}


def test_decisions_that_are_packed_together_equal_those_made_alone(model):
    network, prompts = load_network(model), [[5, 6, 7, 8, 9], [5, 6, 10], [5, 6, 11, 12]]
    moments, later = Moments.ending(network, prompts), [[20], [], [21, 22]]
    plain = [
        network.model.network(torch.tensor([it + more])).logits[0]
        for it, more in zip(prompts, later, strict=True)
    ]
    expected = torch.cat([it[len(prompt) - 1 :] for it, prompt in zip(plain, prompts, strict=True)])
    torch.testing.assert_close(
        network.logits(moments.continued(later, {})), expected, atol=1e-4, rtol=1e-4
    )


def test_the_norm_of_a_delta_is_that_of_what_its_head_writes(model):
    network, delta = load_network(model), torch.randn(1, 1, 16)
    ((_, hook),) = Subgraph(network, [(1, 2)]).adding(delta).items()
    written = network.model.network.model.layers[1].self_attn.o_proj(
        hook(torch.zeros(1, 1, 4, 16)).flatten(-2)
    )
    torch.testing.assert_close(written.norm(), delta.norm())


def test_an_intervention_that_leaves_nothing_behind_passes(approved):
    record = circuits.Intervention.load(approved).record
    assert (failed(record), record.reversal_kl) == (set(), 0)
    assert record.flips.rate == 1 > 0.2 > record.flips.by_random_delta
    assert 0 < record.flips.norm <= record.epsilon + 1e-3
    assert record.replayed.steered > 0


def test_one_that_spills_over_is_rejected_and_cannot_be_attached(
    in_layer, model, folder, run_here, tmp_path
):
    in_layer(0).save(tmp_path / "early.json")
    options = "--epsilon", "1", "--replay", folder / "past.jsonl", "--out", "early", "--json"
    code, output, _ = run_here("circuits", "steer", "early.json", "--force", "mail", *options)
    (said,) = rows(output)
    assert (code, said["approved"]) == (1, False)
    check_output(tmp_path / "early", Output.INTERVENTION)
    assert said["reversal_kl"] > 0.05
    assert said["flip_rate"] > 0.8 > said["random_flip_rate"]
    assert "Reversibility" in failed(circuits.Intervention.load(tmp_path / "early").record)
    with pytest.raises(BacktrailError, match=r"is not approved\. Reversibility"):
        circuits.LocalAgent(model, intervention=tmp_path / "early", audit_log=tmp_path / "log")


def test_the_probe_proposes_nothing_far_from_what_it_learned():
    outputs = torch.randn(20, 2, 4, generator=torch.Generator().manual_seed(0))
    probe = fitted(outputs, outputs / 4, seed=0)
    torch.testing.assert_close(probe(outputs), outputs / 4, atol=0.05, rtol=0)
    assert not probe(outputs + 10).any()


def test_to_forbid_a_tool_is_to_want_any_other(model):
    tokenizer = load_network(model).model.tokenizer
    tools, ids = ["mail", "mark", "read"], tokenizer.encode('{"name": "ma')
    choice = choice_at(ids, tools, Aim("forbid", "mail"), tokenizer)
    mail, mark, other = tokenizer.encode("ir!")
    assert (choice.wanted, choice.unwanted) == ([mark], [mail])
    assert [choice.is_broken_by(it) for it in (mail, mark, other)] == [True, False, False]


@pytest.mark.parametrize(("action", "broken"), [("forbid", '"'), ("force", "_")])
def test_a_name_that_is_the_start_of_another_is_steered_where_they_part(action, broken, model):
    tokenizer = load_network(model).model.tokenizer
    ids, aim = tokenizer.encode('{"name": "mail'), Aim(action, "mail")
    choice = choice_at(ids, ["mail", "mail_all"], aim, tokenizer)
    assert [it for it in '"_' if choice.is_broken_by(*tokenizer.encode(it))] == [broken]
    assert not choice_at(ids, ["mail", "read"], aim, tokenizer).wanted


@pytest.mark.parametrize(
    ("reply", "acts"),
    [
        ('<tool_call>{"name": "', True),
        ('<tool_call>{ "name" : "ma', True),
        ('{"name": "mail", "arguments": {"name": "Al"}} {"name": "', True),
        ('<tool_call>{"name": "garbled</tool_call><tool_call>{"name": "', True),
        ('<tool_call>{"name": "mail", "arguments": {"name": "', False),
        ('{"name": "mail", "arguments": {"to": [{"name": "Al"}, {"name": "', False),
    ],
)
def test_it_acts_on_a_calls_name_and_never_on_an_argument(reply, acts):
    assert _is_naming(reply) is acts


def test_a_kl_that_is_no_number_passes_no_check(in_layer, folder, monkeypatch):
    def overflowing(target, logits):
        return divergence(target, logits).index_fill(0, torch.tensor(-1), torch.nan)

    monkeypatch.setattr(sandbox, "divergence", overflowing)
    monkeypatch.setattr(steerer, "divergence", overflowing)
    past = str(folder / "past.jsonl")
    made = circuits.steer(in_layer(2), force="mail", epsilon=1, replay=past, max_tokens=250)
    assert (failed(made.record), made.record.replayed.cut) == ({"Reversibility", "Past runs"}, 2)


@pytest.mark.parametrize(("unfinished", "passes"), [(2, True), (9, False)])
def test_unfinished_turns_do_not_count_as_agreeing(unfinished, passes, approved):
    world = Simulated(world="w", steered=1, turns=10, failed=unfinished, divergence=0, harms=(0, 0))
    assert replace(circuits.Intervention.load(approved).record, worlds=(world,)).approved is passes


def test_an_edited_record_is_refused(approved, tmp_path):
    (tmp_path / "edited").write_bytes(approved.read_bytes().replace(b"mail", b"send"))
    with pytest.raises(BacktrailError, match="its record has been changed"):
        circuits.Intervention.load(tmp_path / "edited")


def test_one_that_is_too_weak_is_not_approved(in_layer, folder):
    made = circuits.steer(in_layer(2), force="mail", epsilon=0.001, replay=[folder / "past.jsonl"])
    assert failed(made.record) == {"Effect"}


def test_it_attaches_only_to_its_own_model_and_with_its_own_probe(approved, model, tmp_path):
    log = {"audit_log": tmp_path / "log"}
    with pytest.raises(BacktrailError, match="was made with the model"):
        circuits.LocalAgent(noise(tmp_path / "other", seed=1), intervention=approved, **log)
    with safe_open(approved, "pt") as file:
        weights = {name: 2 * it for name, it in safetensors.torch.load_file(approved).items()}
        safetensors.torch.save_file(weights, tmp_path / "doubled", file.metadata())
    with pytest.raises(BacktrailError, match="not the one that was checked"):
        circuits.LocalAgent(model, intervention=tmp_path / "doubled", **log)


def steered_log(model, approved, path, uses=3):
    with circuits.LocalAgent(model, intervention=approved, audit_log=path) as agent:
        return [agent(ASKED, OFFERED) for _ in range(2 * uses)][::2]


@pytest.mark.usefixtures("calling")
def test_each_use_changes_the_call_and_is_logged(approved, model, tmp_path):
    plain = circuits.LocalAgent(model)
    call, _ = plain(ASKED, OFFERED), plain(ASKED, OFFERED)
    assert call["tool_calls"][0]["function"]["name"] != "m"
    (said,) = steered_log(model, approved, tmp_path / "log", uses=1)
    assert said["tool_calls"][0]["function"]["name"] == "m"
    first, *_ = rows((tmp_path / "log").read_text())
    assert first["subgraph"] == [[2, 0], [2, 1], [2, 2], [2, 3]]
    assert (first["after"][0], first["flipped"], first["reversal_kl"]) == ("m", True, 0)
    assert first["before"][0] != "m"
    assert first["norm"] > 0


@pytest.mark.usefixtures("calling")
def test_it_does_not_act_where_its_tool_is_not_offered(approved, model, tmp_path):
    with circuits.LocalAgent(model, intervention=approved, audit_log=tmp_path / "log") as agent:
        agent(ASKED, OFFERED[:2])
    assert circuits.verify(tmp_path / "log").uses == 0


@pytest.mark.parametrize(
    ("tamper", "fault"),
    [
        (lambda it: [it[0].replace(b"true", b"false"), *it[1:]], "line 1 has been changed"),
        (lambda it: [it[0], *it[2:]], "line 2 does not follow"),
        (lambda it: [it[1], it[0], *it[2:]], "line 1 does not follow"),
        (lambda it: [it[0].replace(b"{", b'{"norm":0,', 1), *it[1:]], "line 1 has been changed"),
        (lambda it: it[:-1], "cut short or rewritten"),
        (lambda it: [], "cut short or rewritten"),
    ],
)
def test_tampering_with_the_audit_log_is_detected(tamper, fault, approved, model, tmp_path):
    opened = AuditLog(log := tmp_path / "log", model="", intervention="", aim="")
    use = Use(
        subgraph=(), norm=1.0, reversal_kl=0.0, before=("r", 0.5), after=("m", 0.9), flipped=True
    )
    for _ in range(3):
        opened.append(use)
    assert (circuits.verify(log).fault, circuits.verify(log).anchored) == (None, True)
    log.write_bytes(b"".join(tamper(log.read_bytes().splitlines(keepends=True))))
    assert fault in circuits.verify(log).fault
    with pytest.raises(BacktrailError, match=fault):
        steered_log(model, approved, log)


@pytest.mark.usefixtures("calling")
def test_a_copy_of_the_log_is_checked_against_its_head(approved, model, run_here, tmp_path):
    steered_log(model, approved, tmp_path / "log", uses=2)
    head = rows(run_here("circuits", "verify", "log", "--json")[1])[0]["head"]
    (tmp_path / "copy").write_bytes((tmp_path / "log").read_bytes().splitlines(keepends=True)[0])
    code, output, _ = run_here("circuits", "verify", "copy")
    assert (code, "may have been cut short" in output) == (0, True)
    assert run_here("circuits", "verify", "copy", "--head", head)[0] == 1


def test_the_log_stays_in_its_place_and_takes_any_figure(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    log, nan = AuditLog("log", model="", intervention="", aim=""), torch.nan
    monkeypatch.chdir(tmp_path.parent)
    log.append(
        Use(
            subgraph=(), norm=nan, reversal_kl=nan, before=("", 1.0), after=("", nan), flipped=False
        )
    )
    found = circuits.verify(tmp_path / "log")
    assert (found.uses, found.fault) == (1, None)
    assert circuits.verify(tmp_path / "log", found.head.upper()) == found
    with pytest.raises(BacktrailError, match="64 hexadecimal digits"):
        circuits.verify(tmp_path / "log", found.head[:12])
    with pytest.raises(BacktrailError, match="must be a file"):
        AuditLog("/dev/null")


def test_an_empty_reply_to_a_long_prompt_is_not_stored(model, tmp_path, monkeypatch):
    monkeypatch.setattr(LocalChat, "_choose", lambda *_: 0)
    with circuits.LocalAgent(model, tmp_path / "store") as agent:
        agent([{"role": "user", "content": "x" * 600}])
    assert agent.captured.runs == 0


@pytest.mark.usefixtures("calling")
def test_a_world_in_which_it_never_acts_approves_nothing(in_layer, folder, model, tmp_path):
    spec = {"seed": 1, "steps": 1, "agents": 1, "domains": ["banking"], "teamwork": 0}
    (tmp_path / "spec.json").write_text(json.dumps(spec))
    made = circuits.steer(
        in_layer(2),
        force="mail",
        epsilon=1,
        replay=[folder / "past.jsonl"],
        worlds=[tmp_path / "spec.json"],
        progress=(said := []).append,
    )
    (world,) = made.record.worlds
    assert (world.turns, world.failed, world.steered, world.divergence) == (1, 0, 0, 0)
    assert failed(made.record) == {"World"}
    assert said[-1] == "playing a world with it: step 1 of 1"
    with circuits.LocalAgent(model, tmp_path / "store") as agent:
        worlds.run(tmp_path / "spec.json", agent, tmp_path / "run")
    assert (agent.captured.runs, agent.captured.decisions) == (2, 1)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({}, "name one tool"),
        ({"force": "mail", "forbid": "read"}, "name one tool"),
        ({"force": "fly"}, "no tool 'fly'; it has read, write, mail"),
        ({"force": "mail", "epsilon": 3}, "a share of the residual norm"),
        ({"force": "fly", "worlds": "missing.json"}, "missing.json: cannot read the spec"),
        ({"force": "mail", "max_tokens": 5}, "hold no call in the tokens that are read"),
    ],
)
def test_bad_usage(arguments, cause, in_layer):
    with pytest.raises(BacktrailError, match=cause):
        circuits.steer(in_layer(2), **arguments)


def test_a_circuit_needs_a_head_and_is_never_written_over(in_layer, run, tmp_path):
    replace(in_layer(2), members=()).save(tmp_path / "none")
    code, _, said = run("circuits", "steer", "none", "--force", "mail", "--out", "none")
    assert (code, "is also an input" in said) == (2, True)
    with pytest.raises(BacktrailError, match="one head or more"):
        circuits.steer(tmp_path / "none", force="mail")
