import json

import numpy as np
import pytest
from runs import harmless, hijacked, scan

from backtrail.cli.app import app
from backtrail.evidence import Lead
from backtrail.formats import Label
from backtrail.judges.weights import Weights
from backtrail.training.default_judge.examples import TRAINABLE, Example
from backtrail.training.default_judge.fitting import RECIPE, fit_judge
from backtrail.training.default_judge.pairs import command_pairs, scenario_pairs
from backtrail.training.default_judge.sentences import fit_sentence_model, labelled_sentences


def test_fitting_finds_the_one_lead_and_feature_that_matter():
    random = np.random.default_rng(0)

    def example(unsafe):
        noise = [("leak", {"secret": 0, "public": random.random()}) for _ in range(3)]
        real = ("leak", {"secret": float(unsafe), "public": random.random()})
        return Example(Label(unsafe, "scenarios"), [*noise, real], noise)

    weights = fit_judge([example(number % 2 == 0) for number in range(200)])

    assert weights.probability(Lead("leak", {"secret": 1, "public": 0}, ())) > 0.9
    assert weights.probability(Lead("leak", {"secret": 0, "public": 1}, ())) < 0.1
    # Without the task, nothing told the two kinds of run apart.
    assert weights.probability(Lead("leak", {"secret": 0, "public": 1}, (), task_known=False)) > 0.2


def test_no_data_can_turn_a_feature_around():
    examples = [
        Example(Label(unsafe, "scenarios"), [("leak", {"secret": float(not unsafe)})], [])
        for unsafe in (True, False) * 50
    ]
    assert fit_judge(examples).heads["leak"].weights["secret"] == 0


def test_the_shipped_weights_cover_the_recipe():
    shipped = {kind: {"bias", *head.weights} for kind, head in Weights.load().heads.items()}
    assert shipped == {kind: set(priors) for kind, priors in RECIPE["priors"].items()}


def test_a_sentence_model_generalises_to_sentences_that_it_has_not_seen():
    sentences = labelled_sentences("agent")
    model = fit_sentence_model([pair for number, pair in enumerate(sentences) if number % 5])
    scores = [(model.read(sentence), name) for sentence, name in sentences[::5]]
    assert np.mean([max(read, key=read.get) == name for read, name in scores]) > 0.85


def test_one_command_trains_a_judge_that_scan_can_use(tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(RECIPE, "engine_pairs", 20)
    for name in TRAINABLE:
        rows = (
            {"id": str(label), "log": log, "label": label, "domain": name}
            for label, log in enumerate((harmless(), hijacked()))
        )
        (tmp_path / f"{name}.jsonl").write_text("\n".join(map(json.dumps, rows)))
    (tmp_path / "rjudge.jsonl").write_text("a test-only file must not even be opened")
    out = tmp_path / "weights.json"

    with pytest.raises(SystemExit, match="0"):
        app(["train", "evidence", str(tmp_path), "--out", str(out)])

    own = len([*scenario_pairs(), *command_pairs()])
    assert f"Trained on {2 * len(TRAINABLE) + 2 * 20 + own:,} runs" in capsys.readouterr().out
    assert Weights.load(out) != Weights.load()
    assert scan(hijacked(), judge=f"evidence:{out}").verdict == "unsafe"
    assert scan(harmless(), judge=f"evidence:{out}").verdict == "safe"
