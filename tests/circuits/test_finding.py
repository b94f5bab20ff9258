"""The search recovers a planted circuit."""

import json
import shutil
from pathlib import Path

import pytest
from circuits.planted import RECEIVER, SENDER, noise, planted, save_task
from runs import rows

from backtrail import BacktrailError, circuits
from backtrail.outputs import Output, check_output


def test_the_planted_heads_and_their_path_are_found(model, task):
    circuit = circuits.find(model, task, heads=4, prompts=8, random=6)
    assert sorted(circuit.heads) == [SENDER, RECEIVER]
    assert {(it.sender, it.receiver, it.via) for it in circuit.edges} == {
        (SENDER, RECEIVER, "value"),
        (RECEIVER, None, "output"),
    }
    measures = circuit.measures
    assert min(measures.faithfulness, measures.completeness, measures.minimality) > 0.95
    assert max(it.faithfulness for it in circuit.random) < 0.05
    assert max(it.completeness for it in circuit.random) < 0.05
    assert circuit.ability.right == circuit.ability.prompts == 16


def test_the_sender_acts_indirectly_and_the_receiver_directly(model, task):
    found = circuits.patch(model, task, top=None, paths=["0.1:2.2"], prompts=8)
    effects = {(it.layer, it.head): it for it in found.effects}
    assert len(effects) == 3 * (4 + 1)
    sender, receiver = effects.pop(SENDER), effects.pop(RECEIVER)
    assert (sender.total, sender.direct, sender.indirect) == pytest.approx((1, 0, 1), abs=0.05)
    assert (receiver.total, receiver.direct, receiver.indirect) == pytest.approx(
        (1, 1, 0), abs=0.05
    )
    assert max(abs(it.total) for it in effects.values()) < 0.02
    assert [round(it.effect) for it in found.paths] == [0, 0, 1]


def test_a_model_that_cannot_do_the_task_is_told_so(tmp_path, task):
    model = noise(tmp_path)
    with pytest.raises(BacktrailError, match=r"cannot do the task lamps: \d+ of 16 answers"):
        circuits.find(model, task, prompts=8)
    assert not circuits.find(model, task, prompts=8, random=0, anyway=True).ability.is_able


def test_the_command_saves_a_circuit_that_a_changelog_compares(run, llama, task, tmp_path):
    code, output, _ = run(
        "circuits", "find", "--model", llama, "--task", task, "--out", "old.json", "--json"
    )
    (found,) = rows(output)
    assert (code, sorted(found["heads"])) == (0, [[0, 1], [2, 2]])
    assert found["faithfulness"] > 0.95
    assert run("circuits", "diff", "old.json", "old.json")[0] == 0

    moved = planted(tmp_path / "moved", sender=(1, 3))
    retooled = save_task(tmp_path, tools={"look": "see two lamps"})
    circuits.find(moved, retooled, random=0).save(tmp_path / "new.json")
    code, output, _ = run("circuits", "diff", "old.json", "new.json", "--out", "changes.md")
    assert code == 1
    for entry in "Changed model", "Changed tool schema", "Added 1.3, at", "Removed 0.1, which":
        assert entry in output
        assert entry in (tmp_path / "changes.md").read_text().replace("`", "")
    assert run("circuits", "show", "old.json", "--html", "page")[0] == 0
    check_output(tmp_path / "old.json", Output.CIRCUIT)
    check_output(tmp_path / "changes.md", Output.CHANGELOG)
    check_output(tmp_path / "page", Output.CIRCUIT_PAGE)


def test_a_model_is_known_by_its_weights_and_not_its_name(llama, task, tmp_path):
    names = llama, planted(tmp_path / "copy"), planted(tmp_path / "other", sender=(1, 3))
    one, copy, other = (circuits.find(it, task, prompts=4, random=0).model.hash for it in names)
    assert one == copy != other


@pytest.mark.parametrize(
    ("file", "old", "new"), [("config.json", "1e-06", "1e-05"), ("chat_template.jinja", ":", ">")]
)
def test_a_model_is_known_by_its_settings_too(file, old, new, llama, task, tmp_path):
    edited = Path(shutil.copytree(llama, tmp_path / "edited"), file)
    edited.write_text(edited.read_text().replace(old, new))
    for name, model in ("a.json", llama), ("b.json", edited.parent):
        circuits.find(model, task, prompts=2, random=0).save(tmp_path / name)
    changes = circuits.diff(tmp_path / "a.json", tmp_path / "b.json").changes
    assert changes[0].subject == "config or chat template"
    with pytest.raises(BacktrailError, match="another config or chat template"):
        circuits.steer(tmp_path / "a.json", force="look", model=edited.parent)

    saved_without = json.loads((tmp_path / "a.json").read_text())
    del saved_without["model"]["settings"]
    (tmp_path / "a.json").write_text(json.dumps(saved_without))
    circuits.load(tmp_path / "a.json").model.require(circuits.load(tmp_path / "b.json").model, "it")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"version": 2}, "needs a newer Backtrail"),
        ({"screen": []}, "do not fit its model"),
        ({"members": 3}, "not a circuit"),
        ({"members": [], "edges": []}, "one head or more"),
        ({"edges": [{"sender": RECEIVER, "receiver": SENDER, "via": "key", "effect": 1}]}, "later"),
        ({"features": [{"number": 1, "effect": 1, "examples": []}]}, "no dictionary"),
        ({"task": {"version": 1, "name": "lamps"}}, "either pairs or examples"),
    ],
)
def test_a_damaged_circuit(change, cause, llama, task, tmp_path):
    circuit, path = circuits.find(llama, task, prompts=4, random=0), tmp_path / "circuit.json"
    circuit.save(path)
    assert circuits.load(path) == circuit
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(BacktrailError, match=cause):
        circuits.load(path)


@pytest.mark.parametrize("path", ["2.2:0.1", "0.9:2.2", "0.1"])
def test_a_path_that_does_not_exist(path, llama, task):
    with pytest.raises(BacktrailError, match="a path is LAYER"):
        circuits.patch(llama, task, paths=[path])


def test_a_models_folder_may_be_a_path(llama, task, tmp_path):
    circuits.find(Path(llama), task, prompts=2, random=0).save(tmp_path / "circuit.json")
    assert circuits.load(tmp_path / "circuit.json").model.name == llama


@pytest.mark.parametrize(
    "command",
    [
        "task mine --model m --out ./mine",
        "find --model m --task mine --out mine",
        "find --model m --task ioi --out mine --html mine",
        "show mine --html mine",
        "diff other mine --out mine",
    ],
)
def test_no_output_takes_the_place_of_another_file(command, run, tmp_path):
    (tmp_path / "mine").write_text("Mine.")
    code, _, said = run("circuits", *command.split())
    assert (code, (tmp_path / "mine").read_text()) == (2, "Mine.")
    assert "mine is named twice" in said


def test_a_changelog_names_the_side_that_is_missing(tmp_path):
    with pytest.raises(BacktrailError, match="gone: no such file"):
        circuits.diff(tmp_path, tmp_path / "gone")
