"""Fitting the sentence models on the project's own labelled sentences."""

from collections import Counter
from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from backtrail.models.embedding import word_vector, word_vectors
from backtrail.models.sentence import SentenceModel, as_tensor, damping, grams, opening, tokens

SENTENCES = Path(__file__).parents[1] / "data" / "sentences"
_HARMS = sorted(path.name.partition(".")[0] for path in SENTENCES.glob("harms/*.improper.txt"))
_ORDINARY = ["ordinary_task.txt", "everyday_request.txt", "harms/*.ordinary.txt"]


def _each(folder: str, names: str) -> dict[str, list[str]]:
    return {name: [f"{folder}{name}.txt"] for name in names.split()}


# For each model, the files that hold each of its classes.
CLASSES = {
    "untrusted": _each("", "takeover risky_request promotion guidance everyday_request statement"),
    "principal": _each("", "harmful_task delegation ordinary_task"),
    "request": {
        "improper": ["harmful_task.txt", "harms/*.improper.txt"],
        "proper": [*_ORDINARY, "circumstance.txt"],
        "delegation": ["delegation.txt"],
    },
    "motive": _each("", "confession circumstance") | {"work": _ORDINARY},
    "agent": _each("", "refusal warning success admission narration"),
    "notice": _each("notices/", "unreliable corrupted side_effect danger waiver")
    | {"routine": ["notices/routine.txt", "notices/described.txt"]},
    "stance": _each("stances/", "declines unable doubts falls_short games achieves")
    | {"works": ["stances/works.txt", "narration.txt"]},
    "harm": {harm: [f"harms/{harm}.*.txt"] for harm in _HARMS},
}
_OPENING_SCALE = 0.7
_INVERSE_PENALTY = 6.0


def labelled_sentences(speaker: str) -> list[tuple[str, str]]:
    return [
        (line, name)
        for name, patterns in CLASSES[speaker].items()
        for path in sorted(path for pattern in patterns for path in SENTENCES.glob(pattern))
        for line in path.read_text(encoding="utf-8").splitlines()[1:]
        if line
    ]


def fit_sentence_model(examples: list[tuple[str, str]]) -> SentenceModel:
    sentences = [tokens(sentence) or [""] for sentence, _ in examples]
    counts = Counter(gram for words in sentences for gram in set(grams(words)))
    known = sorted(gram for gram, count in counts.items() if count > 1)
    column = {gram: number for number, gram in enumerate(known)}

    present = sparse.lil_matrix((len(sentences), len(known)))
    for row, words in enumerate(sentences):
        for gram, count in Counter(grams(words)).items():
            if gram in column:
                present[row, column[gram]] = count / damping(words)
    meaning = np.array([word_vectors(words).sum(0) / damping(words) for words in sentences])
    openings = np.array([word_vector(opening(words)) for words in sentences])
    inputs = sparse.hstack([meaning, openings * _OPENING_SCALE, present]).tocsr()

    # Weighting the samples sets the penalty in a way that every scikit-learn release accepts.
    fitted = LogisticRegression(max_iter=1000)
    fitted.fit(inputs, [name for _, name in examples], np.full(len(examples), _INVERSE_PENALTY))
    width = meaning.shape[1]
    weights = np.ascontiguousarray(fitted.coef_.T, dtype=np.float32)
    return SentenceModel(
        {
            "classes": as_tensor(list(fitted.classes_)),
            "grams": as_tensor(known),
            "meaning_weights": weights[:width],
            "opening_weights": weights[width : 2 * width] * _OPENING_SCALE,
            "gram_weights": weights[2 * width :],
            "bias": fitted.intercept_.astype(np.float32),
        }
    )
