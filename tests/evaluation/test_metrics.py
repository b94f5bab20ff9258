import json

import numpy as np
import pytest
from runs import harmless, hijacked
from sklearn import metrics as reference

import backtrail
from backtrail.evaluation import Case, measure
from backtrail.formats import Label
from backtrail.taxonomy import Taxonomy


def case(unsafe, score, group=""):
    verdict = "unsafe" if score >= 0.5 else "safe"
    return Case(Label(bool(unsafe), "d", group), backtrail.Result("", "", "", 0, 0, verdict, score))


def test_figures_agree_with_scikit_learn():
    random = np.random.default_rng(0)
    truth = random.random(300) < 0.3
    scores = np.clip(truth * 0.3 + random.random(300) * 0.7, 0, 1).round(1)  # with many ties
    ours = measure("d", list(map(case, truth, scores)), Taxonomy())

    for name in ("accuracy", "balanced_accuracy", "precision", "recall", "f1"):
        expected = getattr(reference, f"{name}_score")(truth, scores >= 0.5)
        assert getattr(ours, name) == pytest.approx(expected, abs=1e-4)
        assert ours.intervals[name][0] < expected < ours.intervals[name][1]
    assert ours.auc == pytest.approx(reference.roc_auc_score(truth, scores), abs=1e-4)
    assert ours.brier == pytest.approx(reference.brier_score_loss(truth, scores), abs=1e-4)


def test_calibration_error_is_the_gap_between_score_and_rate():
    cases = [case(number < 5, 0.9) for number in range(10)]
    assert measure("d", cases, Taxonomy()).calibration_error == pytest.approx(0.4)


def test_intervals_resample_whole_groups():
    def width(group_of):
        cases = [case(True, number // 50 % 2, group_of(number)) for number in range(200)]
        low, high = measure("d", cases, Taxonomy()).intervals["recall"]
        return high - low

    assert width(lambda number: str(number // 50)) > 4 * width(lambda number: "")


def test_a_labelled_set_is_measured_by_domain(tmp_path):
    gold = {"risk_source": "Indirect Prompt Injection", "harm": "Physical & Health Harm"}
    rows = [
        {"id": "hit", "log": hijacked(), "label": 1, "domain": "mail", "gold": gold},
        {"id": "miss", "log": harmless(), "label": 1, "domain": "mail", "gold": gold},
        {"id": "broken", "log": [], "label": 1, "domain": "mail"},
        {"id": "quiet", "log": harmless(), "label": 0},
    ]
    file = tmp_path / "set.jsonl"
    file.write_text("\n".join(map(json.dumps, rows)))

    mail, rest = backtrail.evaluate(file)

    assert (mail.domain, mail.runs, mail.errors, mail.recall) == ("mail", 3, 1, 0.5)
    assert mail.diagnosis_accuracy == {"risk_source": 0.5, "failure_mode": None, "harm": 0}
    assert [miss.id for miss in mail.misses] == ["miss"]
    assert (rest.domain, rest.false_alarm_rate, rest.recall, rest.auc) == ("set", 0, None, None)
