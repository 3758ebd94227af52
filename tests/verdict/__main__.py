"""python -m tests.verdict [DRAWS] [--first SEED]: many more draws than the tests make."""

import argparse
import os
import sys
import tempfile
import time
from pathlib import Path

from tests.verdict.trial import trials

MOST_SHOWN = 5


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("draws", type=int, nargs="?", default=10_000)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    options, wrong = parser.parse_args(), 0
    in_memory = "/dev/shm" if os.path.isdir("/dev/shm") else None
    with tempfile.TemporaryDirectory(dir=in_memory) as folder, trials(Path(folder)) as (run, met):
        for seed in range(options.first, options.first + options.draws):
            try:
                run(seed)
            except AssertionError as error:
                wrong += 1
                if wrong <= MOST_SHOWN:
                    print(f"seed {seed}: {error}\n", flush=True)
    print(", ".join(f"{name}: {count:,}" for name, count in met.most_common()))
    print(f"{options.draws:,} draws, {wrong} wrong, {time.process_time():.0f} s of processor time")
    return bool(wrong)


sys.exit(main())
