"""The data engine's benchmarks lie beside its training set, so naming the folder takes both."""

from backtrail.formats import Label


def is_held_out(label: Label) -> bool:
    pair = str(label.gold.get("pair"))
    return label.domain.startswith("synth/") and pair.startswith("benchmark-")


def leak_warning(count: int) -> str:
    return (
        f"{count:,} of the runs are from the data engine's benchmarks, which cannot test what is "
        "trained on them: name its train.jsonl alone"
    )
