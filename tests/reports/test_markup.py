import re

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from mlbench.reports.markdown.markup import code, code_block, escape
from mlbench.reports.wording import safe_line

from tests.reports.samples import HOSTILE, MARKDOWN

PIECES = [*"\\`*_[]()<>|~&$!#@:-+=. \n1a;", "```", "http://", "www.", "&lt;", "    ", "模", "---"]
awkward = st.lists(st.sampled_from(PIECES), max_size=12).map("".join)


def inline_tokens(markdown):
    return [token.children for token in MARKDOWN.parse(markdown) if token.type == "inline"]


@settings(max_examples=300)
@given(awkward)
@example(HOSTILE)
@example("1. first")
@example("-1 of them")
def test_escaped_text_shows_as_written_and_does_nothing(text):
    written = safe_line(text).strip()
    for frame, cells in (("{}", 1), ("- {}", 1), ("| h |\n|-|\n| {} |", 2)) if written else ():
        markdown = frame.format(escape(text))
        assert len(MARKDOWN.parse(markdown)) == len(MARKDOWN.parse(frame.format("x")))
        tokens = inline_tokens(markdown)[cells - 1]
        assert {token.type for token in tokens} <= {"text", "code_inline"}
        assert "".join(token.content for token in tokens) == written
        prose = " ".join(token.content for token in tokens if token.type == "text")
        assert not re.search(r"[@#]|://|www\.", prose)


@given(awkward)
def test_code_cannot_leave_its_span_or_its_cell(text):
    _, _, [span], [neighbour] = inline_tokens(f"|a|b|\n|-|-|\n| {code(text, in_table=True)} | z |")
    assert (span.type, span.content.strip()) == ("code_inline", safe_line(text).strip())
    assert neighbour.content == "z"


@given(st.lists(awkward, max_size=3))
def test_code_cannot_leave_its_block(lines):
    assert [token.type for token in MARKDOWN.parse(code_block(lines))] == ["fence"]


@pytest.mark.parametrize("text", ["conv_3 (Conv): 12 of 4,096", "-0.5 at 10:30:05", "a/b.npy"])
def test_ordinary_text_is_left_readable(text):
    assert escape(text) == text
