"""Refit the ranker of `backtrail why`, in place.

python scripts/train_ranker.py CORPUS
"""

import sys
from pathlib import Path

from backtrail.provenance.matching.ranker import SHIPPED
from backtrail.training.attribution.provenance import fit_ranker, training_lessons

if __name__ == "__main__":
    SHIPPED.write_bytes(fit_ranker(training_lessons(Path(sys.argv[1]))).dump())
