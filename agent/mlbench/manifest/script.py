"""Fills expressions into a `run` script so that each value stays one piece of text.

A value that the shell could read as syntax is assigned to a variable ahead of the script, and only
the variable is named in it. So a value is never parsed as code, even where we misjudge the quotes.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from mlbench.base.shell import quote
from mlbench.manifest.device_values import names_device
from mlbench.manifest.expressions import Expression, ExpressionError, split

_GAP = "\0"  # where an expression stands; YAML values never hold one
_HARMLESS = re.compile(r"[\w@%+:./-]+", re.ASCII)
_KEYWORDS = re.compile(r"case|do|done|elif|else|esac|fi|for|function|if|in|then|time|until|while")
_HEREDOC = re.compile(r"""<<-?[ \t]*((?:'[^']*'|"[^"]*"|\\.|[^\s;&|<>()'"\0])+)""")

_OPENED_IN_TEXT = {"$((": "sum", "$(": "subshell", "`": "backticks"}
_OPENED_IN_CODE = _OPENED_IN_TEXT | {"$'": "dollar", "'": "single", '"': "double", "(": "subshell"}
# By context: what ends it, what opens another inside it, and how a variable is named there.
_CONTEXTS: dict[str, tuple[str | None, dict[str, str], str]] = {
    "bare": (None, _OPENED_IN_CODE, '"${%s}"'),
    "subshell": (")", _OPENED_IN_CODE, '"${%s}"'),
    "backticks": ("`", _OPENED_IN_CODE, '"${%s}"'),
    "double": ('"', _OPENED_IN_TEXT, "${%s}"),
    "single": ("'", {}, "'\"${%s}\"'"),
    "dollar": ("'", {}, "'\"${%s}\"$'"),
    "heredoc": (None, _OPENED_IN_TEXT, "${%s}"),
    "sum": ("))", {"$(": "subshell", "(": "brackets"}, ""),
    "brackets": (")", {"(": "brackets"}, ""),
}
_CODE = ("bare", "subshell", "backticks")


@dataclass(frozen=True)
class _Spot:
    context: str
    """A key of `_CONTEXTS`, `comment`, or `verbatim` in a here-document with a quoted end."""
    after_escape: bool = False
    """A lone `$` or backslash comes just before it."""
    delimiter: str = ""


def fill_script(script: str, scope: Mapping[str, Any]) -> str:
    literals, expressions = split(script)
    variables: dict[str, str] = {}
    filled = literals[0]
    for spot, expression, after in zip(_spots(literals), expressions, literals[1:], strict=True):
        value = expression.value(scope)
        if spot.after_escape:
            filled = f"{filled[:-1]}\\{filled[-1]}"
        as_words = spot.context in _CODE and isinstance(value, list | tuple)
        joins_syntax = bool(re.search(r"\$\w+\Z|~\Z", filled[-80:]) or re.match("[<>=]", after))
        filled += " ".join(
            _placed(expression, expression.text(item), spot, joins_syntax, variables)
            for item in (value if as_words else [value])
        )
        filled += after
    # On the first line, so that the shell's line numbers stay those of the manifest.
    return "".join(f"{name}={quote(text)}; " for text, name in variables.items()) + filled


def _placed(
    expression: Expression, text: str, spot: _Spot, joins_syntax: bool, variables: dict[str, str]
) -> str:
    if spot.context == "comment":
        return ""
    if spot.context == "verbatim":
        if names_device(text):
            raise ExpressionError(
                f"{expression.source} cannot stand in a here-document whose end word is quoted. "
                "Remove those quotes."
            )
        if spot.delimiter in (line.lstrip("\t") for line in text.split("\n")):
            raise ExpressionError(
                f"{expression.source} would end the here-document. Choose another end word."
            )
        return text
    form = _CONTEXTS[spot.context][2]
    if not form:
        if not re.fullmatch(r"-?[0-9]+", text):
            raise ExpressionError(f'{expression.source} is "{text}", but $(( )) needs an integer.')
        return text
    if _HARMLESS.fullmatch(text) and not joins_syntax and not _KEYWORDS.fullmatch(text):
        return text
    return form % variables.setdefault(text, f"_mlbench_{len(variables) + 1}")


@lru_cache(maxsize=1024)
def _spots(literals: tuple[str, ...]) -> list[_Spot]:
    return _Scanner(_GAP.join(literals), "bare").scan()


class _Scanner:
    """Follows a shell's quoting just far enough to tell the context of each gap."""

    def __init__(self, text: str, context: str) -> None:
        self.text = text
        self.at = 0
        self.stack = [context]
        self.heredocs: list[str] = []
        self.spots: list[_Spot] = []

    def scan(self) -> list[_Spot]:
        while self.at < len(self.text):
            self.at += self._step()
        return self.spots

    def _step(self) -> int:
        context, ahead = self.stack[-1], self.text[self.at : self.at + 3]
        closer, openers, _ = _CONTEXTS[context]
        if ahead[0] == _GAP:
            self.spots.append(_Spot(context))
            return 1
        if context != "single" and ahead[:2] in ("\\" + _GAP, "$" + _GAP):
            self.spots.append(_Spot(context, after_escape=True))
            return 2
        if context != "single" and (ahead[0] == "\\" or ahead[:2] == "$$"):
            return 2
        if closer and ahead.startswith(closer):
            self.stack.pop()
            return len(closer)
        for opener, opened in openers.items():
            if ahead.startswith(opener):
                self.stack.append(opened)
                return len(opener)
        return self._code_step(ahead) if context in _CODE else 1

    def _code_step(self, ahead: str) -> int:
        if ahead[0] == "#" and (self.at == 0 or self.text[self.at - 1] in " \t\n;&|("):
            comment = self.text[self.at :].partition("\n")[0]
            self.spots += [_Spot("comment")] * comment.count(_GAP)
            return len(comment)
        if ahead == "<<<":
            return 3
        if match := _HEREDOC.match(self.text, self.at):
            self.heredocs.append(match[1])
            return len(match[0])
        if ahead[0] == "\n":
            end = self.at + 1
            while self.heredocs:
                end = self._heredoc(self.heredocs.pop(0), end)
            return end - self.at
        return 1

    def _heredoc(self, word: str, start: int) -> int:
        delimiter = re.sub(r"""['"\\]""", "", word)
        last = re.compile(rf"^\t*{re.escape(delimiter)}(\n|\Z)", re.M).search(self.text, start)
        body = self.text[start : last.start() if last else None]
        if delimiter == word:
            self.spots += _Scanner(body, "heredoc").scan()
        else:
            self.spots += [_Spot("verbatim", delimiter=delimiter)] * body.count(_GAP)
        return last.end() if last else len(self.text)
