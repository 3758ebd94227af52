"""Words the faults of the runner's own machine, and our own, which are never the model's."""

import errno
import os
import traceback

from mlbench.base.cause import Cause, LabFault


class HostFault(LabFault):
    """Neither the device's fault nor the model's, so no other device would do better."""


def host_fault(error: OSError) -> HostFault:
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        return HostFault(
            "host-disk-full",
            "the runner's own disk is full.",
            "Free some space, or give --out a folder on a larger disk.",
        )
    subject = f" {os.fsdecode(error.filename)}" if error.filename else " a file"
    return HostFault(
        "host-error",
        f"the runner cannot use{subject}: {error.strerror or error}.",
        "Check the path and its rights on the runner.",
    )


def unforeseen(error: Exception) -> Cause:
    if isinstance(error, OSError):
        return host_fault(error).cause
    return Cause(
        code="internal",
        blame="lab",
        message=f"mlbench or a plug-in broke down: {type(error).__name__}: {error}",
        remedy="Please report it, with the lines below.",
        details=[
            f"{frame.filename}:{frame.lineno} in {frame.name}"
            for frame in traceback.extract_tb(error.__traceback__)[-8:]
        ],
    )
