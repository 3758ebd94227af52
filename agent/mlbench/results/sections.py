"""What any check can show in the reports, beyond its message. All text is shown as plain text."""

from pathlib import PurePosixPath
from typing import Annotated, Any, Literal, get_args

from pydantic import BeforeValidator, field_validator

from mlbench.base.spec import Record


class Text(Record):
    """Lines in a fixed-width font, such as a stack trace."""

    kind: Literal["text"] = "text"
    title: str = ""
    text: str


class Table(Record):
    kind: Literal["table"] = "table"
    title: str = ""
    columns: list[str]
    rows: list[list[str | int | float | None]]
    """The most telling first, since a short report shows only a few."""


class Bar(Record):
    label: str
    value: float
    note: str = ""
    marked: bool = False
    """Drawn as the one at fault."""


class Bars(Record):
    """Amounts in one unit, each drawn against the largest."""

    kind: Literal["bars"] = "bars"
    title: str = ""
    unit: str = ""
    bars: list[Bar]


class Node(Record):
    id: int
    label: str
    note: str = ""
    inputs: list[int] = []
    """The ids of the nodes that feed it."""
    gauges: list[Bar] = []
    """Each `value` is a share from 0 to 1, and its `note` says it in words."""
    marked: bool = False


class Diagram(Record):
    """Boxes joined by arrows, such as the steps of a pipeline."""

    kind: Literal["diagram"] = "diagram"
    title: str = ""
    nodes: list[Node]
    note: str = ""


class FileLink(Record):
    """A file or folder that the check wrote below `CheckContext.case_folder`."""

    kind: Literal["file"] = "file"
    title: str = ""
    path: str
    """Relative to that folder."""

    @field_validator("path")
    @classmethod
    def _stays_inside(cls, path: str) -> str:
        parsed = PurePosixPath(path)
        if parsed.is_absolute() or ".." in parsed.parts or not parsed.parts:
            raise ValueError("give a path from the case's folder that stays inside it.")
        return path


Section = Text | Table | Bars | Diagram | FileLink
_KINDS = [section.model_fields["kind"].default for section in get_args(Section)]


def _of_known_kinds(sections: Any) -> Any:
    """A later release may have more kinds."""
    if not isinstance(sections, list):
        return sections
    return [s for s in sections if not isinstance(s, dict) or s.get("kind", "text") in _KINDS]


# No discriminator: the journal leaves out defaults, `kind` too. Required fields tell them apart.
Sections = Annotated[list[Section], BeforeValidator(_of_known_kinds)]
