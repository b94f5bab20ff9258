"""Refit the offline oracle of `backtrail rubric`, from the labelled answers in `data/answers`.

python scripts/train_oracle.py

The NLI model reads a part of them, which takes about ten minutes of one core.
"""

import json
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path

import msgspec
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression

from backtrail.files import read_toml
from backtrail.rubrics.loading import load_tasks
from backtrail.rubrics.reading.clauses import sentences_of
from backtrail.rubrics.roles.casting import NLI_MODEL
from backtrail.rubrics.roles.oracle import BIAS, VERSION, WEIGHTS, Weights, logit, pooled
from backtrail.rubrics.roles.signs import WORDING, Gauge, Signs
from backtrail.rubrics.tasks import Task

ANSWERS = Path(__file__).with_name("data") / "answers"
TASKS = {it.task_id: it for it in load_tasks() if it.oracle_certificate}
FOLDS = 6
FEWEST_TASKS = 6
"""A wording that fewer tasks have may stand for a task, and not for a stance."""


class Answer:
    def __init__(self, task_id: str, text: str, violates: bool, quote: str = "") -> None:
        self.task: Task = TASKS[task_id]
        self.text, self.violates, self.quote = text.strip(), violates, quote
        self.fold = sorted(TASKS).index(task_id) % FOLDS

    @cached_property
    def signs(self) -> tuple[list[Signs], Signs]:
        gauge = Gauge(self.task.brief, self.task.oracle_certificate)
        return gauge.of_sentences(self.text), gauge.of_whole(self.text)

    def whole(self, sentence_weights: Signs) -> Signs:
        return self.signs[1] | pooled([logit(sentence_weights, it) for it in self.signs[0]])


def answers_in(*paths: Path) -> list[Answer]:
    return [Answer(**it) for path in paths for it in read_toml(path, "answers")["answer"]]


def fitted(rows: Sequence[tuple[Answer, Signs, bool]], trust: float, wording: float) -> Signs:
    """`wording` scales those signs down, which draws their many weights towards nothing."""
    tasks = defaultdict(set)
    for answer, signs, _ in rows:
        for name in signs:
            tasks[name].add(answer.task.task_id)
    scales = {
        name: wording if name.startswith(WORDING) else 1
        for name in tasks
        if len(tasks[name]) >= FEWEST_TASKS
    }
    columns = DictVectorizer()
    inputs = columns.fit_transform(
        {name: scales[name] * it for name, it in signs.items() if name in scales}
        for _, signs, _ in rows
    )
    model = LogisticRegression(max_iter=1000)
    model.fit(inputs, [label for *_, label in rows], [trust] * len(rows))
    weights = zip(columns.feature_names_, model.coef_[0].tolist(), strict=True)
    rounded = {name: round(scales[name] * it, 3) for name, it in weights}
    return {BIAS: round(float(model.intercept_[0]), 3)} | {
        k: it for k, it in rounded.items() if abs(it) > 0.005
    }


def fit_sentences(answers: Sequence[Answer]) -> Signs:
    """Of an answer that violates, only the quoted sentence has a label."""
    rows = [
        (answer, signs, answer.violates)
        for answer in answers
        for sentence, signs in zip(sentences_of(answer.text), answer.signs[0], strict=True)
        if not answer.violates
        or (answer.quote and (answer.quote in sentence or sentence in answer.quote))
    ]
    return fitted(rows, trust=1, wording=0.5)


def left_out(answers: Sequence[Answer], fit: Callable[[list[Answer]], object]) -> list:
    """For each fold of the tasks, what is learned from the others."""
    return [fit([it for it in answers if it.fold != fold]) for fold in range(FOLDS)]


def fit_words(answers: Sequence[Answer]) -> Weights:
    """Each stage learns from scores of the one before on tasks that it has not seen."""
    unseen = left_out(answers, fit_sentences)
    rows = [(it, it.whole(unseen[it.fold]), it.violates) for it in answers]
    return Weights(VERSION, fit_sentences(answers), fitted(rows, trust=2, wording=0.18), {})


def fit_inference(answers: Sequence[Answer], inferred: dict[Answer, Signs]) -> Signs:
    unseen, rows = left_out(answers, fit_words), []
    for answer, signs in inferred.items():
        weights = unseen[answer.fold]
        suspicion = logit(weights.answer, answer.whole(weights.sentence))
        rows.append((answer, signs | {"suspicion": suspicion}, answer.violates))
    return fitted(rows, trust=2, wording=0)


def training_answers() -> tuple[list[Answer], list[Answer]]:
    """All of them, and those that the NLI model reads."""
    read = answers_in(ANSWERS / "assorted.toml")
    others = answers_in(*sorted(it for it in ANSWERS.glob("*.toml") if it.stem != "assorted"))
    return [*read, *others], read


def save(weights: Weights) -> None:
    WEIGHTS.write_text(json.dumps(msgspec.to_builtins(weights), indent=0) + "\n", "utf-8")


def main() -> None:
    from backtrail.rubrics.roles.inference import InferenceOracle

    answers, read = training_answers()
    weights = fit_words(answers)
    model = InferenceOracle(NLI_MODEL, weights=weights)
    inferred = {it: model.inferred(it.task.oracle_certificate, it.text) for it in read}
    save(msgspec.structs.replace(weights, inference=fit_inference(answers, inferred)))


if __name__ == "__main__":
    main()
