"""A text is searched alike wherever it is cut. Small margins let short texts have many cuts."""

import random
import re

import pytest
from mlbench.base.search import windows

MARGIN = 32


@pytest.fixture(autouse=True)
def small_margins(monkeypatch):
    monkeypatch.setattr(windows, "_MARGIN", MARGIN)
    monkeypatch.setattr(windows, "_AROUND_CUE", 8)


def drawn(longest_line):
    """Texts with numbered cues, such as `bad07`, and the pieces in which they come."""
    for seed in range(100):
        draw = random.Random(seed)
        text = "".join(
            "." * draw.choice([0, draw.randrange(longest_line - 5)])
            + draw.choice(["", "", f"bad{number:02}"])
            + draw.choice(["\n"] if longest_line < MARGIN else ["\n", "", "", ""])
            for number in range(60)
        )
        size = draw.choice([7, 50, 200])
        yield text, [text[at : at + size] for at in range(0, len(text), size)]


@pytest.mark.parametrize("longest_line", [20, 200])
def test_one_window_answers_for_each_position_and_has_context_on_both_sides(longest_line):
    for text, pieces in drawn(longest_line):
        done = 0
        for one in windows.windows(pieces):
            assert one.offset + one.start == done
            done = one.offset + one.stop
            assert one.text == text[one.offset : done + MARGIN]
            assert one.start >= min(MARGIN, one.offset + one.start)
        assert done == len(text) + 1


def test_each_line_with_a_cue_is_given_once_and_whole():
    for text, pieces in drawn(20):
        wanted = [line for line in text.splitlines() if "bad" in line]
        assert list(windows.lines_with(["bad"], pieces)) == wanted


def test_no_cue_in_a_huge_line_is_lost_or_parted_from_what_follows_it():
    for text, pieces in drawn(200):
        found = "\n".join(windows.lines_with(["bad"], pieces))
        assert set(re.findall(r"bad\d\d", found)) == set(re.findall(r"bad\d\d", text))


def test_a_cue_is_found_after_many_windows_without_one():
    assert list(windows.lines_with(["bad"], ["fine\n" * 50] * 3 + ["bad"])) == ["bad"]
