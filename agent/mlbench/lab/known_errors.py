"""The messages of linkers, shells and runtimes that name a cause."""

import re
from collections.abc import Container, Sequence
from dataclasses import dataclass
from itertools import chain

from mlbench.base.cause import Cause
from mlbench.base.extensions.registry import Registry
from mlbench.base.text import one_line

# An earlier line is a warning that the program lived through, such as an optional driver's.
_LAST_LINES = 6
_LONGEST_LINE = 1000
_ABORTED = 134
# Android's linker and the C++ runtime abort. Any other signal has a cause of its own.
_PLAIN_OR_ABORTED = frozenset([*range(129), _ABORTED, *range(160, 256)])

NO_SPACE = re.compile("No space left on device|(?:Disk q|Q)uota exceeded")
BAD_STORAGE = re.compile(
    "Read-only file system|Input/output error|I/O error|Structure needs cleaning"
    "|Stale (?:NFS )?file handle|Transport endpoint is not connected"
)


@dataclass(frozen=True)
class KnownError:
    """A message that names the cause of a bad exit, when it is among a log's last lines."""

    code: str
    patterns: tuple[str, ...]
    """The first group, if any, fills the `{}` in `message`."""
    message: str
    remedy: str
    exit_codes: Container[int] = _PLAIN_OR_ABORTED


KNOWN = (
    KnownError(
        code="wrong-abi",
        patterns=(
            r"not executable: (?:\d\d-bit ELF file|magic 7F45)",
            r"Exec format error|cannot execute binary file|Bad CPU type in executable",
            r"is (?:32|64)-bit instead of (?:32|64)-bit|wrong ELF class",
            r"has unexpected e_machine|is for EM_\w+ \(\d+\) instead of",
            r"ELF.*: not found$",  # a shell that took the binary for a script
        ),
        message="the program or one of its libraries was built for another ABI.",
        remedy="Push the build for this device, or select the device by `abi`.",
    ),
    KnownError(
        code="missing-library",
        patterns=(
            r'library "([^"]+)" (?:needed by "[^"]+" )?not found',
            r"([^\s:]+): cannot open shared object file",
            r"Error loading shared library ([^\s:]+)",
            r'cannot find "([^"]+)" from verneed',
        ),
        message="the shared library {} was not found.",
        remedy="Add it to `push`, and set `env: {LD_LIBRARY_PATH: .}`; "
        "or, in a layer recipe, to `libraries`.",
    ),
    KnownError(
        code="missing-library",
        patterns=(r"Library not loaded: (\S+)",),
        message="the shared library {} was not found.",
        remedy="Add it to `push`, and set `env: {DYLD_LIBRARY_PATH: .}`.",
    ),
    KnownError(
        code="missing-library",
        patterns=(r'library "([^"]+)".* is not accessible for the namespace',),
        message="Android does not let this program load the library {}.",
        remedy="Push the library, or add its folder to `LD_LIBRARY_PATH`.",
    ),
    KnownError(
        code="unloadable",
        patterns=(r'"([^"]+)" program alignment \(\d+\) cannot be smaller than system page size',),
        message="{} is aligned for smaller memory pages than this device has.",
        remedy="Link it with `-Wl,-z,max-page-size=16384`.",
    ),
    KnownError(
        code="unloadable",
        patterns=(
            r'"([^"]+)" (?:has bad ELF magic|is too small to be an ELF executable)',
            r"shared libraries: ([^\s:]+): (?:invalid ELF header|file too short)",
        ),
        message="{} is not a library.",
        remedy="It may be a Git LFS pointer, or a link saved as a file. Push the real one.",
    ),
    KnownError(
        code="unloadable",
        patterns=(r'empty/missing DT_HASH(?:/DT_GNU_HASH)? in "([^"]+)"',),
        message="{} has no symbol hash table that this Android can read.",
        remedy="Link it with `-Wl,--hash-style=both`, and check that the file is whole.",
    ),
    KnownError(
        code="unloadable",
        patterns=(r'"([^"]+)": executable.s TLS segment is underaligned',),
        message="the thread-local storage of {} is not aligned as Android needs.",
        remedy="Build it again with a current NDK.",
    ),
    KnownError(
        code="missing-symbol",
        patterns=(
            r'cannot locate symbol "([^"]+)"',
            r"(?:symbol lookup error: |\.so[.\d]*: ).*undefined symbol: ([^\s,]+)",
            r"Error relocating \S+ (\S+): symbol not found",
            r"version [`']([^']+)' not found",
            r"Symbol not found: (\S+)",
        ),
        message="the symbol {} is missing from the libraries that were loaded.",
        remedy="Push the libraries that the program was built against, or build it for this "
        "device's system version.",
    ),
    KnownError(
        code="text-file-busy",
        patterns=(r"([^\s:]+): (?:can't execute: )?Text file busy",),
        message="{} is being written and run at once (text file busy).",
        remedy="Close the file before running it, or write the new one under another name.",
    ),
    KnownError(
        code="not-executable",
        patterns=(r"([^\s:]+): (?:can't execute: )?Permission denied$",),
        message="{} is not executable (permission denied).",
        remedy="Files are pushed with their modes: run `chmod +x` on the source.",
        exit_codes=(126,),
    ),
    KnownError(
        code="command-not-found",
        patterns=(
            r"([^\s:]+): (?:command |inaccessible or |cannot execute: required file )?not found$",
            r"([^\s:]+): No such file or directory$",
        ),
        message="the command {} was not found (exit code 127).",
        remedy="Add it to `push` and call it as ./NAME. If the file is there, the interpreter or "
        "loader that it names is not: it was built for another system.",
        exit_codes=(127,),
    ),
    KnownError(
        code="command-not-found",
        # Android's shell. Any tool can end in these words, so they must follow its SCRIPT[LINE].
        patterns=(r"(?:script|sh)\[\d+\]: ([^\s:]+): No such file or directory$",),
        message="{} was built for another system: the loader that it names is not on the device.",
        remedy="Build it for this device's C library, as with the NDK for a phone, or link it "
        "with `-static`. For a script, correct its #! line.",
        exit_codes=(1, 126),
    ),
    KnownError(
        code="unloadable",
        patterns=(r"CANNOT LINK EXECUTABLE:? (.+)",),
        message="Android's linker refused the program: {}",
        remedy="Build it and its libraries with the NDK, for this device's API level or lower.",
    ),
    KnownError(
        code="out-of-memory",
        patterns=(r"std::bad_alloc|^MemoryError\b|: Cannot allocate memory$",),
        message="the command ran out of memory.",
        remedy="Use a smaller model or batch, or a device with more memory.",
    ),
    KnownError(
        code="no-space",
        patterns=(NO_SPACE.pattern,),
        message="the command says that it ran out of disk space, but `workdir` has room now.",
        remedy="It may have removed what it wrote, or written outside its work folder. "
        "`mlbench devices` shows the free space.",
    ),
)


def last_lines(log_tail: str) -> list[str]:
    lines = [line.strip() for line in log_tail.splitlines() if line.strip()]
    return [line[:_LONGEST_LINE] for line in lines[-_LAST_LINES:]]


def recognise(exit_code: int, log_tail: str) -> tuple[Cause, str] | None:
    """The cause that the log's end names, with the file or symbol that it is about."""
    lines = last_lines(log_tail)[::-1]
    runtimes: Registry[Sequence[KnownError]] = Registry(field="known_errors")
    for known in chain(*(runtimes[name] for name in runtimes.names()), KNOWN):
        for pattern in known.patterns if exit_code in known.exit_codes else ():
            for found in filter(None, (re.search(pattern, line) for line in lines)):
                subject = found[1] if found.lastindex else ""
                cause = Cause(
                    code=known.code,
                    blame="model",
                    message=known.message.format(one_line(subject, 200)),
                    remedy=known.remedy,
                    details=[one_line(found.string, 300)],
                )
                return cause, subject
    return None
