"""The parts of a URL that can be shown."""

from urllib.parse import unquote, urlsplit


def shown_url(url: str) -> str:
    """Without its login and its query, which is where a signed link has its secret."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


def file_name_of(url: str) -> str:
    """Empty if it names no file."""
    name = unquote(urlsplit(url).path).rpartition("/")[2]
    return name if name not in (".", "..") and name.isprintable() else ""
