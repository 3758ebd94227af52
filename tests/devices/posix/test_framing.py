from hypothesis import given
from hypothesis import strategies as st
from mlbench.devices.posix.framing import MarkSplitter

PREFIX = "~0a1b2c"
NEAR_MISSES = st.lists(st.sampled_from([b"~", b"~0a1", b"~0a1b2", b"\n", b"\0", b"x"])).map(
    b"".join
)


@given(NEAR_MISSES, NEAR_MISSES, st.integers(1, 20))
def test_output_and_marks_come_apart_wherever_the_stream_is_cut(before, after, step):
    stream = before + b"~0a1b2c exited 3\n" + after + b"~0a1b2c done 0\n"
    splitter, seen = MarkSplitter(PREFIX), [b""]
    for start in range(0, len(stream), step):
        for piece in splitter.split(stream[start : start + step]):
            if isinstance(piece, bytes):
                seen[-1] += piece
            else:
                seen += [piece, b""]
    assert seen == [before, ["exited", "3"], after, ["done", "0"], b""]
