"""Names the folders of cases, so that any file system and artifact store takes them."""

import hashlib
import re
from collections.abc import Iterable

_LONGEST = 100


class FolderNames:
    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._taken = {name.lower() for name in taken}  # macOS ignores case

    def new(self, case_id: str, words: Iterable[str]) -> str:
        wanted = "-".join(words)
        name = re.sub(r"[^\w.+-]+", "_", wanted.replace("/", "-"), flags=re.ASCII)
        name = name[:_LONGEST].strip(".-")
        if not name or name.lower() in self._taken or not wanted.isascii():
            digest = hashlib.sha256(case_id.encode(errors="surrogatepass")).hexdigest()
            name = f"{name or 'case'}-{digest[:10]}"
        self._taken.add(name.lower())
        return name
