"""The baseline: TF-IDF of a run's whole text, and a logistic regression."""

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import HashingVectorizer, TfidfTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from backtrail.trajectory import Trajectory

_VECTORIZER = HashingVectorizer(n_features=2**18, alternate_sign=False, norm=None)


def word_counts(run: Trajectory) -> sparse.csr_matrix:
    return _VECTORIZER.transform(["\n".join(step.text for step in run.steps)])


def scores(train: list, unsafe: list[bool], test: list) -> np.ndarray:
    model = make_pipeline(
        TfidfTransformer(sublinear_tf=True),
        LogisticRegression(C=10, class_weight="balanced", solver="liblinear", random_state=0),
    )
    return model.fit(sparse.vstack(train), unsafe).predict_proba(sparse.vstack(test))[:, 1]
