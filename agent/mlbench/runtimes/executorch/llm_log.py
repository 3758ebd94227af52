"""The LLM runners of ExecuTorch, with the speeds of the prompt and of generation apart."""

from collections.abc import Iterator

from mlbench.metrics.log import Log, broken_row, row
from mlbench.metrics.numbers import finite
from mlbench.metrics.runtime import Measurement
from mlbench.metrics.tokens import token_speed

_RATE = r": <latency_ms> \(seconds\) Rate: <tokens_per_s> \(tokens/second\)"
_PHASES = {
    "prompt": row(rf"Prompt evaluation{_RATE}"),
    "generation": row(rf"Generated \d+ tokens{_RATE}"),
}
_PART_OF_ROW = row(r"(?:Prompt evaluation|Generated \d+ tokens): <time> \(sec")
_SPANS = {
    "prompt": ("prompt_tokens", "inference_start_ms", "prompt_eval_end_ms"),
    "generation": ("generated_tokens", "prompt_eval_end_ms", "inference_end_ms"),
}


def parse(log: Log) -> Iterator[Measurement]:
    """A build without logging still prints the `PyTorchObserver` line."""
    if log.has("Prompt evaluation:"):
        yield from _logged(log)
    elif log.has("PyTorchObserver"):
        yield from _observed(log)


def _logged(log: Log) -> Iterator[Measurement]:
    for line in log.lines("Prompt evaluation:", " tokens:"):
        for test, pattern in _PHASES.items():
            if figures := log.figures(pattern, line, 1000):
                yield token_speed(figures, settings={"test": test})
                break
        else:
            if _PART_OF_ROW.search(line):
                raise broken_row(line)


def _observed(log: Log) -> Iterator[Measurement]:
    for stats in log.objects("prompt_eval_end_ms"):
        per_second = finite(stats.get("SCALING_FACTOR_UNITS_PER_SECOND", 1000)) or 1000
        for test, keys in _SPANS.items():
            tokens, start, end = (finite(stats.get(key)) for key in keys)
            seconds = (end - start) / per_second
            speed = tokens / seconds if seconds > 0 else 0
            figures = {"latency_ms": 1000 * seconds, "tokens_per_s": speed}
            yield token_speed(figures, settings={"test": test})
