"""An entry of `push`: a file or folder of the host, or a download."""

import re
from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, model_validator

from mlbench.base.globs import WorkPath
from mlbench.base.network.urls import file_name_of, shown_url
from mlbench.base.spec import Spec

_WEB = ("http://", "https://")
_OUR_HEADERS = ("range", "accept-encoding", "content-length", "transfer-encoding")
_DIGEST_HINT = "`sha256sum FILE` prints it."


def _url(text: str) -> str:
    url = text.strip()
    try:
        parts = urlsplit(url)
        sound = url.lower().startswith(_WEB) and parts.hostname and parts.port != 0
    except ValueError:
        sound = False
    if not (sound and url.isprintable()):
        raise ValueError("write one line such as https://HOST/FILE. For a host file, use `from`.")
    return url


def _digest(text: str) -> str:
    digest = text.strip().lower().removeprefix("sha256:")
    if not re.fullmatch(r"[0-9a-f]{64}", digest):
        raise ValueError(f"a digest is 64 hexadecimal digits. {_DIGEST_HINT}")
    return digest


def _header_name(name: str) -> str:
    if not re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name, re.ASCII):
        raise ValueError("not a header's name. Write a form such as `Authorization: Bearer …`.")
    if name.lower() in _OUR_HEADERS:
        raise ValueError("mlbench sets this header itself. Remove it.")
    return name


def _header_value(text: str) -> str:
    if not (text.strip().isascii() and text.strip().isprintable()):
        raise ValueError("a header is one line of ASCII. Check the value, or the secret in it.")
    return text.strip()


Headers = dict[
    Annotated[str, AfterValidator(_header_name)], Annotated[str, AfterValidator(_header_value)]
]


class PushSpec(Spec):
    """A file or folder to put in the work folder."""

    source: str = Field(default="", alias="from", min_length=1)
    """A host path or glob, relative to the manifest's folder."""
    url: Annotated[str, AfterValidator(_url)] | None = None
    """In place of `from`, the address of a file to download."""
    sha256: Annotated[str, AfterValidator(_digest)] | None = None
    """The digest that the download must have."""
    headers: Headers = Field(default_factory=dict)
    """HTTP headers for the download. They are masked, and go to no other host."""
    to: WorkPath | None = None
    """Its final name. For a glob, or when it ends in `/`, the folder in which it lands."""
    optional: bool = False
    """Go on without it when it is missing."""

    def __hash__(self) -> int:
        return hash((self.source, self.url, self.to))

    @property
    def origin(self) -> str:
        """Where it comes from, fit to be shown."""
        return shown_url(self.url) if self.url else self.source

    @property
    def lands_in_folder(self) -> bool:
        return self.to is None or self.to.endswith("/") or self.to == "."

    @model_validator(mode="wrap")
    @classmethod
    def _short_forms(cls, value: Any, handler: Any) -> Any:
        push = handler({"from": value} if isinstance(value, str) else value)
        if isinstance(value, dict) and push.to and value["to"].endswith("/"):
            push = push.model_copy(update={"to": push.to + "/"})
        if mistake := _mistake_of_download(push) if push.url else _mistake_of_file(push):
            raise ValueError(mistake)
        return push


def _mistake_of_file(push: PushSpec) -> str:
    if not push.source:
        return '"from" is missing. Add it, or `url` for a download.'
    if push.source.lower().startswith(_WEB):
        return "a download is written as {url: ADDRESS, sha256: DIGEST}."
    return "`sha256` and `headers` go with `url`." if push.sha256 or push.headers else ""


def _mistake_of_download(push: PushSpec) -> str:
    if push.source:
        return "give `from` or `url`, not both."
    if not push.sha256:
        return f"a download needs its `sha256`. {_DIGEST_HINT}"
    if push.optional:
        return "a download cannot be `optional`: a server's trouble would change what is tested."
    if push.lands_in_folder and not file_name_of(push.url or ""):
        return "the URL ends in no file's name. Give one with `to`."
    return ""
