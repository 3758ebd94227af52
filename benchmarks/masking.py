"""How much masking slows a large log: python benchmarks/masking.py"""

import os
import secrets
import tempfile
import time
from pathlib import Path

from mlbench.runner.attempt.log import CaseLog

LINES = (
    f"I0412 layer conv_{n}/Conv_output_0 took {n * 0.37:.3f} ms, 3 threads\n" for n in range(1000)
)
CHUNK = "".join(LINES).encode()
COUNT = 2000


def cpu_seconds() -> float:
    with tempfile.TemporaryDirectory() as folder:
        log, started = CaseLog(Path(folder)), time.process_time()
        for _ in range(COUNT):
            log.stdout(CHUNK)
        log.end_run()
        log.close()
        return time.process_time() - started


if __name__ == "__main__":
    os.environ.clear()
    plain = cpu_seconds()
    for count in (0, 1, 5, 20):
        os.environ.update({f"TOKEN_{n}": secrets.token_hex(20) for n in range(count)})
        seconds = cpu_seconds()
        speed = COUNT * len(CHUNK) / seconds / 1e6
        print(f"{count:2} secrets: {speed:5.0f} MB/s of CPU, {seconds / plain:.1f} times as long")
