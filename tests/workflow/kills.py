"""Killing a run at random moments."""

import os
import random
import shutil
import time

from tests.workflow.programs import atlas, kill_outright, started, until, written_at
from tests.workflow.results import contents, differences

CORES = 2
TIMINGS = "timings/**/*.tsv"  # a job writes one when it has finished


def killed_runs(words, results, jobs, kills, seed, **options):
    """Run the command again and again, and yield after each kill. jobs: how many the run has."""
    rng, earlier = random.Random(seed), written_at(results, TIMINGS)
    for count in sorted(rng.sample(range(jobs - 3 * CORES), kills)):
        with started("audio-atlas", *words, **options) as process:
            before = written_at(results, TIMINGS)

            def reached(count=count, before=before):
                now = written_at(results, TIMINGS)
                done = len(now.items() - earlier.items())
                return done >= count and (now != before or not count)

            until(process, reached)
            time.sleep(rng.uniform(0, 0.5))  # about as long as a job
            kill_outright(process)
        yield


def check_resumed(words, results, expected, **options):
    """The same command gives the undisturbed result, and redoes only the jobs in progress."""
    timings, parts = written_at(results, TIMINGS), written_at(results, "cache/*/part-*")
    atlas(*words, **options)
    assert differences(contents(results), expected) == []
    cores = CORES if "--cores" in words else os.cpu_count()
    assert len(timings.items() - written_at(results, TIMINGS).items()) <= cores
    assert parts.items() <= written_at(results, "cache/*/part-*").items()


def check_each_kill(words, results, expected, jobs, kills, seed, **options):
    """Finish after every kill, and then go back to what the kill left, for the next."""
    kept = results.with_name("as killed")
    for _ in killed_runs(words, results, jobs, kills, seed, **options):
        shutil.copytree(results, kept, symlinks=True)
        check_resumed(words, results, expected, **options)
        shutil.rmtree(results)
        kept.rename(results)
        if len(written_at(results, TIMINGS)) >= jobs - 3 * CORES:
            shutil.rmtree(results)  # the next run could end before its kill, so it starts anew
