"""Rebuild the static word embedding that ships in the wheel.

pip install "model2vec[distill]"
python scripts/distill_embedding.py
"""

import re
from collections import Counter
from pathlib import Path

import numpy as np
from model2vec.distill import distill
from safetensors.numpy import save_file

TEACHER = "sentence-transformers/all-MiniLM-L6-v2"
DIMENSIONS = 192
PACKAGE = Path(__file__).parents[1] / "src/backtrail"
OUT = PACKAGE / "models/weights/embedding.safetensors"


def field_words() -> list[str]:
    """Words such as "delete" and "credentials", which the teacher knows only in pieces."""
    lexicon = PACKAGE / "evidence/lexicon.toml"
    files = [lexicon, lexicon, *(PACKAGE / "training/data/sentences").glob("*.txt")]
    text = " ".join(file.read_text(encoding="utf-8").lower() for file in files)
    counts = Counter(re.findall(r"\b[a-z]{3,20}\b", text))
    return sorted(word for word, count in counts.items() if count > 1)


def main() -> None:
    model = distill(TEACHER, vocabulary=field_words(), pca_dims=DIMENSIONS)
    vectors = np.asarray(model.embedding, dtype=np.float32)
    if model.weights is not None:
        vectors = vectors * np.asarray(model.weights, dtype=np.float32)[:, None]
    scales = np.maximum(np.abs(vectors).max(axis=1), 1e-9) / 127
    tensors = {
        "vectors": np.round(vectors / scales[:, None]).astype(np.int8),
        "scales": scales.astype(np.float32),
        "vocabulary": np.frombuffer("\n".join(model.tokens).encode(), dtype=np.uint8),
    }
    save_file(tensors, OUT, metadata={"version": "1", "teacher": TEACHER})


if __name__ == "__main__":
    main()
