"""Keeps GitHub's tokens out of stages, logs and artifacts."""

import os
import re
from collections.abc import Mapping

MASK = "***"
_SHORTEST_TOKEN = 8  # masking anything shorter would mangle ordinary text
_TOKEN_NAME = re.compile(
    r"(GITHUB|GH)(_\w+)?_TOKEN|ACTIONS_\w*TOKEN\w*|(INPUT|MLBENCH)_GITHUB[-_]TOKEN"
)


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


def masked(text: str) -> str:
    for token in token_values():
        text = text.replace(token, MASK)
    return text
