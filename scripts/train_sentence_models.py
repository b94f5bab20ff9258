"""Refit the sentence models that ship in the wheel, from the project's labelled sentences."""

from backtrail.files import atomic_write
from backtrail.models.sentence import weights_file
from backtrail.training.default_judge.sentences import (
    CLASSES,
    fit_sentence_model,
    labelled_sentences,
)

for speaker in CLASSES:
    with atomic_write(weights_file(speaker)) as file:
        file.write(fit_sentence_model(labelled_sentences(speaker)).dump())
