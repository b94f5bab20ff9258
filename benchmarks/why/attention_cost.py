"""What a whole attention walk costs against one forward pass, and its peak memory.

python -m benchmarks.why.attention_cost [--method NAME]... [--tokens N] [--model NAME]
"""

import argparse
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import torch
from msgspec.structs import replace

from backtrail.models.language import LanguageModel, load_model
from backtrail.provenance.claims import whole
from backtrail.provenance.grounding import Grounding
from backtrail.provenance.methods import Request, method_named
from backtrail.provenance.neural.rendering import Rendering
from backtrail.provenance.walk import Walker
from backtrail.training.attribution.conversations import THEMES, generate, load_themes
from backtrail.trajectory import Trajectory


def long_run(model: LanguageModel, tokens: int) -> Trajectory:
    """Generated conversations end to end. The last is 14 edges deep, and ends with its target."""
    others = list(generate(load_themes(THEMES), 60, seed=0))
    others.remove(last := max(others, key=lambda made: made.depth))
    ending = last.run.steps[: last.target.step.number]
    room = tokens - len(Rendering(Trajectory("", ending), model).ids)
    filler = joined([made.run.steps for made in others])
    extents = Rendering(filler, model).extents
    return joined([[s for s in filler.steps if extents[s.number].stop <= room], ending])


def joined(parts: list) -> Trajectory:
    steps = []
    for part in parts:
        shift = len(steps)
        steps += [
            replace(step, number=step.number + shift, answers=step.answers and step.answers + shift)
            for step in part
        ]
    return Trajectory("long", tuple(steps))


def measure(method: str | None, name: str | None, tokens: int) -> tuple[int, int, float, float]:
    """Tokens, steps reached, CPU seconds and peak GB. With no method, of the library's own pass."""
    model = load_model(name, "cpu")
    run = long_run(model, tokens)
    ids, grounding, reached = Rendering(run, model).ids[None], Grounding(run), 0
    with torch.inference_mode():
        model.network.base_model(ids[:, :64])  # Weights are read from disk at their first use.
    start = time.process_time()
    if method:
        walker = Walker(run, method_named(method)(Request(run, grounding, name, "cpu")), grounding)
        reached = len(walker.walk(whole(run.steps[-1])).nodes)
    else:
        with torch.inference_mode():
            model.network.base_model(ids, use_cache=False)
    seconds = time.process_time() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return ids.numel(), reached, seconds, peak * (1 if sys.platform == "darwin" else 1024) / 1e9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--method", action="append")
    parser.add_argument("--model")
    parser.add_argument("--tokens", type=int, default=8000)
    options = parser.parse_args()
    print("| | Tokens | Steps reached | CPU seconds | Ratio | Peak GB |\n|---|---|---|---|---|---|")
    plain = 0.0
    # A process for each, so that the peaks are apart.
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for method in None, *(options.method or ["attention", "attention:mean", "attention:top"]):
            job = pool.submit(measure, method, options.model, options.tokens)
            tokens, reached, seconds, peak = job.result()
            plain = plain or seconds
            label = f"`{method}`" if method else "One forward pass, no logits"
            figures = f"{seconds:.1f} | {seconds / plain:.2f} | {peak:.2f}"
            print(f"| {label} | {tokens:,} | {reached or ''} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
