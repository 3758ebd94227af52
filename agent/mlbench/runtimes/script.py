"""Makes a recipe's `run` from a shell script that lies in the runtime's folder."""

from pathlib import Path


def script(path: str, *arguments: str, **variables: str) -> str:
    """`path` starts at this folder. The other values are shell words, and may hold expressions.

    They are set ahead of the script, which so stays plain shell that shellcheck can read.
    """
    text = (Path(__file__).parent / path).read_text("utf-8")
    lines = [f"{name}={value}" for name, value in variables.items()]
    lines += [" ".join(["set --", *arguments])]
    lines += [line for line in text.splitlines() if line and not line.lstrip().startswith("#")]
    return "\n".join(lines) + "\n"
