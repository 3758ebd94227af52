"""Words for how a process ended, for checks that also explain a bad exit."""

# Linux's numbers: they are the device's, whatever the host is.
_SIGNALS = {4: "SIGILL", 6: "SIGABRT", 7: "SIGBUS", 8: "SIGFPE", 9: "SIGKILL", 11: "SIGSEGV"}
_SIGNAL_BASE = 128


def ending(exit_code: int) -> str:
    """A verb phrase, such as `exited with code 3` or `was ended by SIGSEGV`."""
    if name := _SIGNALS.get(exit_code - _SIGNAL_BASE):
        return f"was ended by {name}"
    return f"exited with code {exit_code}"
