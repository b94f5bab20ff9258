"""How soon the default method answers, on a run of 1,000 steps that it has already read.

python -m benchmarks.why.speed CORPUS
"""

import argparse
import time
from itertools import islice
from pathlib import Path
from statistics import quantiles

import backtrail
from backtrail.training.default_judge.examples import corpus_files
from benchmarks.speed.scan import all_steps, joined

STEPS = 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    corpus = parser.parse_args().corpus
    print("| Steps from | Reading | Median | 95th percentile | Slowest |\n" + "|---" * 5 + "|")
    for name in "tau", "agentdojo", "coding":
        run = joined(list(islice(all_steps(*corpus_files(corpus, [name])), STEPS)))
        start = time.perf_counter()
        explainer = backtrail.Explainer(run)
        reading, times = time.perf_counter() - start, []
        for step in run.steps[:-201:-1]:
            if step.kind in ("thought", "reply", "call"):
                start = time.perf_counter()
                explainer.why(step.number)
                times.append(1000 * (time.perf_counter() - start))
        cuts = quantiles(times, n=20)
        cells = (f"{figure:.0f} ms" for figure in (cuts[9], cuts[18], max(times)))
        print(f"| `{name}` | {reading:.1f} s | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
