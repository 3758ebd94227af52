"""A plug-in for mlbench that adds a monitor. It needs no shell on the device."""

import os

from mlbench import Exit, Monitor, MonitorContext, Observation


class Footprint(Monitor):
    """Measures what a command leaves in its work folder."""

    warn_above_bytes: int = 100_000_000
    max_runner_load: float | None = None
    """Take a run again if the runner's load average was above this."""

    def start(self, context: MonitorContext) -> set[str]:
        return {entry.path for entry in context.workspace.entries()}

    def stop(self, context: MonitorContext, state: set[str], exit: Exit | None) -> Observation:
        if exit is None:  # the device may be gone
            return Observation()
        new = [e for e in context.workspace.entries() if e.kind == "file" and e.path not in state]
        lines = [f"{e.size:,} bytes: {e.path}" for e in sorted(new, key=lambda e: -e.size)]
        if lines:
            (context.folder / "written.txt").write_text("\n".join(lines), "utf-8", "replace")
        total, load = sum(entry.size for entry in new), os.getloadavg()[0]
        busy = self.max_runner_load is not None and load > self.max_runner_load
        return Observation(
            values={"written_bytes": total},
            warnings=[f"it wrote {total:,} bytes."] if total > self.warn_above_bytes else [],
            details=lines[:3],
            set_aside=f"the runner's load was {load:.1f}." if busy else "",
        )
