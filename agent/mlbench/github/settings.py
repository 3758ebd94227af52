"""What the user asked to have published, and the names that it goes by."""

import hashlib
import os
import re
from dataclasses import dataclass, field
from typing import Literal

from mlbench.base.text import one_line

Statuses = Literal["none", "run", "stages"]
_LABEL_WIDTH = 120


@dataclass(frozen=True)
class Publishing:
    token: str = field(default="", repr=False)
    label: str = ""
    """Tells this job apart from all others on a commit. It is the same from run to run."""
    check: bool = True
    statuses: Statuses = "run"
    comment: bool = False
    fail_on_lab_error: bool = True


@dataclass(frozen=True)
class Names:
    """A job's names on GitHub, all made from its label."""

    label: str

    @classmethod
    def of(cls, manifest_name: str, publishing: Publishing) -> "Names":
        return cls(publishing.label or job_label([manifest_name]))

    @property
    def check(self) -> str:
        """The name of the check run, and the context of the commit status."""
        text = one_line(self.label, _LABEL_WIDTH)
        return f"mlbench: {text}" + ("" if text == self.label else f" {digest(self.label)}")

    @property
    def comment_marker(self) -> str:
        return f"<!-- mlbench {digest(self.label)} -->"

    def artifact(self, shard: tuple[int, int] | None = None) -> str:
        slug = re.sub(r"[^A-Za-z0-9_.]+", "-", self.label)[:_LABEL_WIDTH].strip("-")
        if slug != self.label:
            slug = f"{slug}-{digest(self.label)}".lstrip("-")
        return f"mlbench-{slug}" + (f"-shard-{shard[0]}-of-{shard[1]}" if shard else "")

    def owns_artifact(self, name: str) -> bool:
        """Whether this job uploaded it, whole or as any shard."""
        return bool(re.fullmatch(re.escape(self.artifact()) + r"(-shard-\d+-of-\d+)?", name))


def job_label(details: list[str]) -> str:
    """As GitHub shows a job: `CI / test (os=linux)`."""
    parts = (os.environ.get("GITHUB_WORKFLOW"), os.environ.get("GITHUB_JOB"))
    job, detail = " / ".join(filter(None, parts)), ", ".join(details)
    return f"{job} ({detail})" if job and detail else job or detail or "run"


def digest(text: str) -> str:
    return hashlib.sha256(text.encode("utf-8", "backslashreplace")).hexdigest()[:8]
