"""Confirms the two ends, sees whether a failure or a slowdown sets them apart, and searches."""

from dataclasses import dataclass

from mlbench.app.bisect.failure import Failure
from mlbench.app.bisect.search import Listener, Range, search
from mlbench.app.bisect.slowdown import Slowdown
from mlbench.app.bisect.trials import Trial, Trials
from mlbench.base.errors import InputError, did_you_mean

_TRIES_FOR_A_FAILURE = 8
_TRIES_WITH_METRICS = 2


@dataclass(frozen=True)
class Decision:
    found: Range | None
    """None if the ends do not differ."""
    message: str
    """What is wrong at the bad end, or why the ends do not differ."""
    metric: str = ""
    ratio: float | None = None
    whole_ratio: float | None = None


def decide(trials: Trials, last: int, listener: Listener, metric: str = "") -> Decision:
    bad = _at_bad_end(trials, last)
    if bad.status == "unbuilt":
        if trials.trial(0, 0).status != "unbuilt":
            raise _unusable("bad", bad)
        return Decision(None, f"the case cannot run at either end: {bad.message}")
    if bad.status == "failed" and not (bad.figures and _is_matter_of_degree(trials, last, metric)):
        return _of_failure(Failure(trials, last, bad.failures[0]), bad, listener)
    if metric and metric not in bad.figures:
        raise InputError(f'the case has no metric "{metric}".', did_you_mean(metric, bad.figures))
    if not bad.figures:
        return Decision(None, f"the case passes at the bad end, in {_TRIES_FOR_A_FAILURE} runs.")
    good = trials.trial(0, 0, once=True)
    if good.status != "passed" and not good.over_budget:
        raise _unusable("good", good)
    names = [metric] if metric else bad.over_budget or list(bad.figures)
    figures = {
        name: bad.figures[name] for name in names if name in good.figures.keys() & bad.figures
    }
    slowdown = Slowdown(trials, last, figures)
    if not figures or not slowdown.ends_differ():
        if bad.over_budget:  # as stalls in a few runs put a percentile
            return _of_failure(Failure(trials, last, bad.failures[0]), bad, listener)
        if slowdown.cut_short:
            raise InputError(
                "the ends cannot be timed against each other: their runs keep failing.",
                "Read the logs of those pairs, and mend that failure or give other commits.",
            )
        return Decision(None, f"the bad end is not measurably worse in {', '.join(names[:5])}.")
    return _of_slowdown(slowdown, listener)


def _of_slowdown(slowdown: Slowdown, listener: Listener) -> Decision:
    metric, ends = slowdown.metric, (0, slowdown.last)
    listener.say(f"the ends differ: {metric} changes {slowdown.change(*ends)}")
    found = search(slowdown.last, slowdown, listener)
    step = found.good, found.bad
    here, overall = slowdown.change(*step), slowdown.change(*ends)
    message = f"{metric} changes {here} here, and {overall} between the ends."
    if slowdown.others:
        message += f" Worse too, for --metric to follow: {', '.join(slowdown.others[:5])}."
    return Decision(found, message, metric, slowdown.ratio(*step), slowdown.ratio(*ends))


def _at_bad_end(trials: Trials, last: int) -> Trial:
    """Its first failure, which may take several runs, or else a pass."""
    for number in range(_TRIES_FOR_A_FAILURE):
        trial = trials.trial(last, number)
        if trial.status != "passed" or (trial.figures and number + 1 == _TRIES_WITH_METRICS):
            break
    return trial


def _is_matter_of_degree(trials: Trials, last: int, metric: str) -> bool:
    """Near its budget a noisy figure passes by chance. A steady one crosses it at one commit."""
    runs = [trials.trial(last, number) for number in range(_TRIES_WITH_METRICS)]
    names = [name for run in runs for name in run.over_budget]
    if not names or any(run.status != "passed" and not run.over_budget for run in runs):
        return False
    if metric or len({run.figures[names[0]].value for run in runs if names[0] in run.figures}) > 1:
        return True
    return names[0] in trials.trial(0, 0).over_budget  # so no commit crosses it


def _of_failure(failure: Failure, bad: Trial, listener: Listener) -> Decision:
    if failure.fails(0, 0) is None:
        raise _unusable("good", failure.trials.trial(0, 0))
    if failure.ends_differ():
        listener.say(f"the ends differ: {_counts(failure)}")
        found = search(failure.last, failure, listener)
        if not failure.was_chance:
            return Decision(found, bad.message)
    return Decision(None, f"{_counts(failure)}: {bad.message}")


def _counts(failure: Failure) -> str:
    good, bad = failure.failed
    return f"it fails {good} of {failure.runs} runs at the good end, and {bad} at the bad end"


def _unusable(end: str, trial: Trial) -> InputError:
    remedy = "Give another commit, or bisect the case that fails."
    return InputError(f"the case cannot be judged at the {end} end: {trial.message}", remedy)
