"""`python -m benchmarks.estimates [WORD ...]`: default jobs against what `--dry-run` says of them.

Each job's shards run in turn on one core. The shapes include tenfold steps in samples, features
and permutations. With words, only the rows whose name has one. It exits 1 if an estimate is off
by over 1.5 times, a shard takes 30 s, or a tenfold step takes over 12 times as long.
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import argparse
import sys
import time
from collections import Counter
from functools import lru_cache
from itertools import product

import numpy as np

from panelforge.scheduler.pace import slowness
from panelforge.tasks.job import Job
from panelforge.tasks.spec import JobSpec
from tests.studies import make_study

STEPS = {(200, 20_000): (2000, 20_000), (150, 20_000): (150, 200_000), (2000, 2000): (20_000, 2000)}
SHAPES = [(60, 6000), *(shape for step in STEPS.items() for shape in step)]
OUTCOMES = ("two", "eight", "survival", "value")
ANALYSES = ("markers", "validate", "search", "cluster")
PERMUTATIONS = {"markers": 50_000, "validate": 1, "search": 1}


@lru_cache(1)
def factors_and_noise(samples, features):
    random = np.random.default_rng(1)
    values = random.normal(size=(samples, features))
    values += 0.3 * random.normal(size=(samples, 5)) @ random.normal(size=(5, features))
    return values


def study_of(shape, outcome):
    """Each class, or a hidden one behind the time or the value, shifts 30 features by 0.5."""
    random, values = np.random.default_rng(2), factors_and_noise(*shape).copy()
    labels = np.arange(shape[0]) % (8 if outcome == "eight" else 2)
    values[:, :240] += 0.5 * (labels[:, None] - 1 == np.arange(240) // 30)
    if outcome == "value":
        return make_study(values, responses=(labels + random.normal(size=shape[0])).tolist())
    if outcome == "survival":
        deaths, ends = random.exponential(np.exp(-labels)), random.exponential(1.5, shape[0])
        times, events = np.minimum(deaths, ends).tolist(), (deaths < ends).tolist()
        return make_study(values, times=times, events=events)
    return make_study(values, labels)


def timed(study, tables):
    """The estimated and the real seconds of each step, and the longest shard's."""
    job, arrays = Job.resolve(JobSpec.parse(tables), study), {}
    estimated, spent, longest, paces = Counter(), Counter(), 0.0, [slowness()]
    for shard in job.plan():
        inputs, start = [arrays[key] for key in shard.needs], time.perf_counter()
        arrays[shard.key] = job.compute(shard.step, shard.params, inputs, lambda text: None).arrays
        seconds = time.perf_counter() - start
        estimated[shard.step] += shard.seconds
        spent[shard.step] += seconds
        longest = max(longest, seconds)
        if spent.total() > 3 * len(paces):  # a shared machine's pace drifts
            paces.append(slowness())
    pace = np.mean([*paces, slowness()])
    return Counter({step: pace * own for step, own in estimated.items()}), spent, longest, pace


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--steps", action="store_true", help="show each step too")
    options, misses, even = parser.parse_args(), [], {}
    jobs = [(*job, 0) for job in product(SHAPES, OUTCOMES, ANALYSES)]
    jobs += [(SHAPES[1], "two", name, n * k) for name, n in PERMUTATIONS.items() for k in (1, 10)]
    print("| Job | Seconds | Over the estimate | Longest shard | Over a tenth of the size |")
    print("|---|--:|--:|--:|--:|")
    warm = set()
    for shape, outcome, analysis, permutations in jobs:
        name = "{}-{}-{}x{}".format(analysis, outcome, *shape)
        name += f"-{permutations}-permutations" * bool(permutations)
        unsupervised = analysis == "cluster" and (outcome != "two" or shape[0] > 15_000)
        if unsupervised or not any(word in name for word in options.words or [""]):
            continue
        if (outcome, analysis) not in warm:  # loads the kernels
            timed(study_of((40, 300), outcome), {analysis: {}})
            warm.add((outcome, analysis))
        table = {"permutations": permutations} if permutations else {}
        estimated, spent, longest, pace = timed(study_of(shape, outcome), {analysis: table})
        even[shape, outcome, analysis, permutations] = spent.total() / pace
        tenth = next((small for small in STEPS if STEPS[small] == shape), None)
        tenth = (shape if permutations else tenth, outcome, analysis, permutations / 10)
        growth = spent.total() / pace / even.get(tenth, np.nan)
        ratio = spent.total() / estimated.total()
        print(
            f"| {name} | {spent.total():.1f} | {ratio:.2f} | {longest:.1f} | {growth:.1f} |",
            *(f"{step} {estimated[step]:.2f}/{spent[step]:.2f}" for step in spent if options.steps),
            flush=True,
        )
        faults = {
            "the estimate is off": max(ratio, 1 / ratio) > 1.5,
            "a shard is too long": longest >= 30,
            "it grows too fast": growth > 12,
        }
        misses += [f"{name}: {fault}" for fault, missed in faults.items() if missed]
    sys.exit("\n".join(misses) or 0)


if __name__ == "__main__":
    main()
