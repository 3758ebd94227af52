"""A YAML scalar, kept as it was typed."""

import re

_NUMBER = re.compile(r"[-+]?(\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?")


class Scalar(str):
    __slots__ = ("column", "line", "plain")

    plain: bool
    """Written without quotes, so a field may read it as a number, a boolean or null."""
    line: int
    column: int

    def __new__(cls, text: str, plain: bool = True, line: int = 0, column: int = 0) -> "Scalar":
        scalar = super().__new__(cls, text)
        scalar.plain, scalar.line, scalar.column = plain, line, column
        return scalar

    def typed(self) -> str | int | float | bool | None:
        """Its value for a field that takes any JSON."""
        if is_null(self):
            return None
        if self.plain and self.lower() in ("true", "false"):
            return self.lower() == "true"
        if self.plain and _NUMBER.fullmatch(self):
            return int(self) if self.lstrip("+-").isdecimal() else float(self)
        return str(self)


def is_null(node: object) -> bool:
    return isinstance(node, Scalar) and node.plain and node in ("", "~", "null", "Null", "NULL")
