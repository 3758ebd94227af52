"""Which values are secret. GitHub's tokens among them never even reach a stage."""

import os
import re
from collections.abc import Collection, Mapping
from functools import lru_cache

from mlbench.base.masking import SHORTEST, Masker

_SHORTEST_TOKEN = 8  # masking anything shorter would mangle ordinary text
_TOKEN_NAME = re.compile(
    r"(GITHUB|GH)(_\w+)?_TOKEN|ACTIONS_\w*TOKEN\w*|(INPUT|MLBENCH)_GITHUB[-_]TOKEN"
)
_WORD_BREAK = re.compile(r"(?<=[a-z])(?=[A-Z])|[^A-Za-z]+")
_SECRET_WORD = re.compile(
    r".*(token|secrets?|passw(or)?d|passphrase)|(api|access|secret|private|ssh)?key"
)
_PLACE_WORDS = ("path", "file", "dir")
_learned: dict[str, None] = {}
"""Values from manifests, lab files and arguments. They stay secret while the process lives."""


def is_token_name(name: str) -> bool:
    return _TOKEN_NAME.fullmatch(name) is not None


def token_values() -> list[str]:
    """The tokens in this process's environment, longest first."""
    found = {os.environ[name] for name in os.environ if "TOKEN" in name and is_token_name(name)}
    return sorted((value for value in found if len(value) >= _SHORTEST_TOKEN), key=len)[::-1]


def without_tokens(environment: Mapping[str, str]) -> dict[str, str]:
    """Also drops variables that hold a token under another name."""
    tokens = token_values()
    return {
        name: value
        for name, value in environment.items()
        if not is_token_name(name) and not any(token in value for token in tokens)
    }


@lru_cache(maxsize=4096)
def _words_after_secret(name: str) -> int | None:
    """None for a name that says no secret, such as TOKENIZER, MAX_TOKENS or KEY_FILE."""
    words = _WORD_BREAK.sub(" ", name).lower().split()[::-1]
    if not words or words[0] in _PLACE_WORDS:
        return None
    return next((at for at, word in enumerate(words) if _SECRET_WORD.fullmatch(word)), None)


def _is_a_file(value: str) -> bool:
    """SSH_KEY often says where the key lies, and a message must be able to name that file."""
    return value.startswith("/") and os.path.isfile(value)


def protect(variables: Mapping[str, object], declared: Collection[str] = ()) -> list[str]:
    """Masks the secret ones from now on. Returns a warning for each that is too short for that."""
    warnings = []
    for name, value in variables.items():
        after = 0 if name in declared else _words_after_secret(name)
        if after is None or not isinstance(value, str) or not value.strip() or "${{" in value:
            continue
        if name not in declared and _is_a_file(value):
            continue
        if len(value.strip()) >= SHORTEST:
            _learned[value.strip()] = None
        elif not after:  # EOS_TOKEN_ID=2 needs no warning
            warnings.append(
                f"{name} is not masked: it is too short, at under {SHORTEST} characters. "
                "If it is a secret, choose a longer one."
            )
    return warnings


def masker() -> Masker:
    """For all that is secret now. Keep it over many short texts, as this reads the environment."""
    named = (
        os.environ[name].strip()
        for name in os.environ
        if _words_after_secret(name) is not None and not _is_a_file(os.environ[name])
    )
    return _masker_of(frozenset([*_learned, *(value for value in named if len(value) >= SHORTEST)]))


_masker_of = lru_cache(maxsize=1)(Masker)


def masked(text: str) -> str:
    return masker().text(text)
