"""Runs many seeded programs, goes on past failures, and saves a shrunk example of each kind of fault.

PYTHONPATH=tests python -m generated.sweep 0 20000 --save build/faults
PYTHONPATH=tests python -m generated.sweep --replay build/faults/123
"""

import argparse
import collections
import random
import re
import signal
import traceback
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from pathlib import Path

from .checks import check, stages
from .choices import Choices
from .functions import function
from .kernels import kernel
from .program import Program

MOST_SECONDS = 30  # of CPU time for one program; more counts as a hang


def build(below):
    """A program, and the record of the choices that made it."""
    record = []

    def recorded(n):
        record.append(below(n))
        return record[-1]

    choose = Choices(recorded)
    return choose.pick([kernel, function])(choose), record


def rebuild(record):
    left = iter(record)
    return build(lambda n: min(next(left, 0), n - 1))


def attempt(program):
    """The stages that the program passed and, if one failed, the kind of fault."""
    started = []
    signal.setitimer(signal.ITIMER_PROF, MOST_SECONDS)
    try:
        started.extend(stages(program))
    except Exception as error:
        message = re.sub(r"^.*error: |(?<=wrong values).*", "", str(error).partition("\n")[0])
        place = traceback.extract_tb(error.__traceback__)[-1].name
        return started[
            :-1
        ], f"{started[-1]}: {type(error).__name__} in {place}: {re.sub(r'-?[0-9]+', 'N', message)[:60]}"
    return started, None


class Worker:
    """Makes attempts in a process of its own, so that a crash or a hang is one more kind of fault."""

    def __init__(self):
        self.pool = ProcessPoolExecutor(1)

    def attempt(self, program):
        try:
            return self.pool.submit(attempt, program).result()
        except BrokenProcessPool:
            self.pool = ProcessPoolExecutor(1)
            return [], "a crash or a hang"


def shrink(worker, record, fault, budget):
    """Deletes and zeroes choices for as long as the fault stays, trying at most `budget` programs."""
    program, _ = rebuild(record)
    tried = {repr(program)}
    for width in (16, 8, 4, 2, 1, 3, 1):
        at = len(record)
        while (at := min(at, len(record)) - max(width // 2, 1)) > 0 and len(tried) <= budget:
            before, after = record[:at], record[at + width :]
            for candidate in (before + [0] * width + after, before + after):
                smaller, choices = rebuild(candidate)
                if len(repr(smaller)) <= len(repr(program)) and repr(smaller) not in tried:
                    tried.add(repr(smaller))
                    if worker.attempt(smaller)[1] == fault:
                        program, record = smaller, choices
                        break
    return program


def sweep(seeds, folder, budget, examples):
    worker, passed, faults = Worker(), collections.Counter(), collections.Counter()
    for seed in seeds:
        program, record = build(random.Random(seed).randrange)
        names, fault = worker.attempt(program)
        passed.update(names)
        if fault:
            if faults[fault] < examples:
                shrink(worker, record, fault, budget).save(folder / str(seed))
                print(f"{folder / str(seed)}: {fault}", flush=True)
            faults[fault] += 1
    worker.pool.shutdown()
    print(f"{len(seeds)} programs; passed: {dict(passed)}")
    for fault, count in faults.most_common():
        print(f"{count:6} {fault}")
    return not faults


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("first", type=int, nargs="?", default=0, help="the first seed")
    parser.add_argument("count", type=int, nargs="?", default=1000, help="how many programs to run")
    parser.add_argument("--save", type=Path, default=Path("build/faults"), help="where failures go")
    parser.add_argument("--shrink", type=int, default=200, help="how many smaller programs to try")
    parser.add_argument("--examples", type=int, default=1, help="how many programs to save of each kind")
    parser.add_argument("--replay", type=Path, help="check one saved program instead")
    options = parser.parse_args()
    if options.replay:
        print("passed:", ", ".join(check(Program.load(options.replay))))
    elif not sweep(
        range(options.first, options.first + options.count), options.save, options.shrink, options.examples
    ):
        raise SystemExit(1)


if __name__ == "__main__":
    main()
