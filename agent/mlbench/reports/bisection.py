"""Words the finding of a bisection, for the console and in Markdown."""

from collections.abc import Iterator

from mlbench.reports.markdown.markup import code, escape
from mlbench.results.bisection import Bisection

_MOST_COMMITS = 20
_MOST_OPERATORS = 5


def console_lines(found: Bisection) -> Iterator[str]:
    yield f"{found.case}: {_headline(found)}"
    yield from (f"  {commit[:12]} {text}" for commit, text in _commits(found))
    yield f"  {_story(found)}"
    if found.logs:
        yield f"  logs: {found.logs}"


def markdown(found: Bisection) -> str:
    """GitHub links a whole hash that stands alone to its commit."""
    commits = "\n".join(f"- {commit} {escape(text, 300)}" for commit, text in _commits(found))
    parts = [f"### {code(found.case)}: {_headline(found)}", commits, escape(_story(found), 1000)]
    return "\n\n".join(filter(None, parts)) + "\n"


def _headline(found: Bisection) -> str:
    did = "made it worse" if found.metric else "broke it"
    if found.culprit:
        return f"commit {found.culprit[:12]} {did}"
    if not found.candidates:
        return f"{found.good[:12]} and {found.bad[:12]} do not differ"
    unjudged = set(found.candidates[:-1]) <= set(found.skipped)
    why = "all but the last cannot be tested" if unjudged else "the runs cannot single one out"
    return f"one or more of {len(found.candidates):,} commits {did}; {why}"


def _story(found: Bisection) -> str:
    shares = [f"{each.name} {each.share:.0%}" for each in found.operators[:_MOST_OPERATORS]]
    return f"{found.message} By operator: {', '.join(shares)}." if shares else found.message


def _commits(found: Bisection) -> Iterator[tuple[str, str]]:
    for commit in found.candidates[:_MOST_COMMITS]:
        reason = found.reasons.get(commit, "").rstrip(".")
        yield commit, found.subjects.get(commit, "") + (f" (skipped: {reason})" if reason else "")
    if rest := found.candidates[_MOST_COMMITS:]:
        yield rest[-1], f"is the last of {len(rest):,} more"
