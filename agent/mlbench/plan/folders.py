"""Names the folders of cases, so that any file system and artifact store takes them."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable

from mlbench.base.secrets import masker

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


class CaseNames:
    """Ids and folders without secrets. Cases that differ only in a secret are numbered."""

    def __init__(self) -> None:
        self._folders, self._masker = FolderNames(), masker()
        self._masked: Counter[str] = Counter()

    def new(self, case_id: str, words: Iterable[str]) -> tuple[str, str]:
        if (shown := self._masker.text(case_id)) != case_id:
            self._masked[shown] += 1
            shown += f"#{self._masked[shown]}" if self._masked[shown] > 1 else ""
            words = map(self._masker.text, words)
        return shown, self._folders.new(shown, words)
