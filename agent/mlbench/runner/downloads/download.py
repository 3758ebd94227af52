"""One file to fetch, and how that can go wrong."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from urllib.parse import unquote, urlsplit

from mlbench.base.cause import LabFault
from mlbench.base.network.urls import file_name_of, shown_url
from mlbench.plan.case import Case

_PLAIN_HEADERS = ("accept", "accept-language", "user-agent", "host", "x-github-api-version")


@dataclass(frozen=True)
class Download:
    url: str = field(repr=False)
    sha256: str
    headers: tuple[tuple[str, str], ...] = field(default=(), repr=False)

    @property
    def name(self) -> str:
        return file_name_of(self.url) or shown_url(self.url)

    def secrets(self) -> Iterator[str]:
        """Of `Bearer TOKEN`, the token alone is secret too."""
        for name, value in self.headers:
            if name.lower() not in _PLAIN_HEADERS:
                yield value.rpartition(" ")[2] or value
        if password := urlsplit(self.url).password:
            yield from (password, unquote(password))

    def fault(self, why: str, remedy: str, code: str = "download") -> LabFault:
        return LabFault(code, f"cannot download {shown_url(self.url)}: {why}", remedy)


def downloads_of(case: Case) -> dict[Download, int]:
    """Each with its position in the stage's `push`."""
    return {
        Download(push.url, push.sha256, tuple(push.headers.items())): index
        for spec in filter(None, (case.base, case.spec))
        for index, push in enumerate(spec.push)
        if push.url and push.sha256
    }
