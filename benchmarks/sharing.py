"""Two SAE jobs on the same cores, by how idle threads wait: python -m benchmarks.sharing

Each job has a thread for every core, and trains with the default recipe on random vectors of width
768. The ways of waiting take turns.
"""

import argparse
import os
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial

import numpy as np

from atlas.workflow.local import THREADS, WAITING

WAYS = {"OpenMP's default": {}, "ours": WAITING, "passive": {"OMP_WAIT_POLICY": "PASSIVE"}}


def work() -> None:
    """Train for the seconds on each line of input. Print a step's time and its processor time."""
    from atlas.analyses.coder import Recipe
    from atlas.analyses.training import Trainer
    from atlas.config import SaeConfig
    from atlas.encoders.hardware import pick_device, pick_dtype

    vectors = np.random.default_rng(0).normal(size=(1024, 768)).astype(np.float32)
    recipe, cpu = Recipe(**SaeConfig(min_steps=10**5).recipe("holdout")), pick_device("cpu")
    trainer = Trainer(vectors, None, recipe, cpu, pick_dtype("mixed", cpu))
    for line in sys.stdin:
        start, used, steps = time.perf_counter(), time.process_time(), 0
        while not steps or time.perf_counter() - start < float(line):
            trainer.step()
            steps += 1
        print((time.perf_counter() - start) / steps, (time.process_time() - used) / steps)


def turn(jobs: Sequence[subprocess.Popen], seconds: float) -> np.ndarray:
    for job in jobs:
        print(seconds, file=job.stdin, flush=True)
    return np.array([job.stdout.readline().split() for job in jobs if job.stdout], float).mean(0)


def compare(seconds: float, rounds: int) -> None:
    command = [sys.executable, "-u", "-m", "benchmarks.sharing", "--work"]
    plain = {k: v for k, v in os.environ.items() if not k.startswith(("OMP_", "GOMP_", *THREADS))}
    plain["OMP_NUM_THREADS"] = str(len(os.sched_getaffinity(0)))
    start = partial(subprocess.Popen, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    with ExitStack() as stack:
        pairs = [
            [stack.enter_context(start(command, env=plain | way)) for _ in "ab"]
            for way in WAYS.values()
        ]
        for pair in pairs:
            turn(pair, 0)
        found = [
            [[*turn(pair[:1], seconds), *turn(pair, seconds)] for pair in pairs]
            for _ in range(rounds)
        ]
    print("| Waiting | ms a step, alone | Processor | Beside another | Processor |")
    print("|---" * 5 + "|")
    for name, row in zip(WAYS, np.median(found, axis=0), strict=True):
        print(f"| {name} | {' | '.join(f'{1000 * x:.1f}' for x in row)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=1.5, help="of each turn")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--work", action="store_true", help="be one of the jobs")
    options = parser.parse_args()
    if options.work:
        work()
    else:
        compare(options.seconds, options.rounds)


if __name__ == "__main__":
    main()
