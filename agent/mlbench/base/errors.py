"""Errors that reach the user as a message and an exit code, never as a traceback."""

import errno
from collections.abc import Iterable

# The runner's limits, its memory and its disks.
RUNNER_FAULTS = {
    *(errno.EMFILE, errno.ENFILE, errno.EFBIG, errno.ENOMEM, errno.EAGAIN, errno.ENOLCK),
    *(errno.ENOSPC, errno.EDQUOT, errno.EROFS, errno.EIO, errno.ESTALE, errno.ETIMEDOUT),
    *(errno.ENOTCONN, errno.EBADMSG, getattr(errno, "EUCLEAN", errno.EIO)),
}


class MlbenchError(Exception):
    """The message gives the cause first; `remedy` says what to do about it."""

    exit_code = 2

    def __init__(self, message: str, remedy: str = "") -> None:
        super().__init__(message, remedy)
        self.message = message
        self.remedy = remedy

    def __str__(self) -> str:
        return f"{self.message} {self.remedy}".strip()


class InputError(MlbenchError):
    """A bad manifest, lab file, argument or input file."""


class Cancelled(MlbenchError):
    """The run was told to stop."""

    exit_code = 3

    def __init__(self, message: str = "the run was cancelled.", remedy: str = "") -> None:
        super().__init__(message, remedy)


def reraise_runner_fault(error: BaseException) -> None:
    """Call this before calling a file bad: the system may have failed, whatever the file holds."""
    if isinstance(error, OSError) and error.errno in RUNNER_FAULTS:
        raise error


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A sentence that names the nearest choice, or lists them when none is near."""
    from difflib import get_close_matches

    known = list(choices)
    by_lower_case = {choice.lower(): choice for choice in known}
    if nearest := get_close_matches(word.lower(), by_lower_case, n=1):
        return f'Did you mean "{by_lower_case[nearest[0]]}"?'
    if not known:
        return ""
    return f"Choose from: {', '.join(known[:30])}{', …' if len(known) > 30 else ''}."
