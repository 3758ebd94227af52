"""Where an operator of an exported graph comes from. The dumping program imports this too."""

import os
import re

_FRAME = re.compile(r'File "([^"]+)", line (\d+)')
_OF_PYTORCH = re.compile(r"[\\/]torch[\\/]|^<")


def is_the_users(path: str) -> bool:
    return not _OF_PYTORCH.search(path)


def line_of(stack_trace: str) -> str:
    """The innermost line that is not PyTorch's own, such as `net.py:8`."""
    frames = [(path, line) for path, line in _FRAME.findall(stack_trace) if is_the_users(path)]
    return f"{os.path.basename(frames[-1][0])}:{frames[-1][1]}" if frames else ""
