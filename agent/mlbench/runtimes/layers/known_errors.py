"""How the runners say why they gave up."""

from mlbench.lab.known_errors import NO_SPACE, KnownError

KNOWN = (
    KnownError(
        code="runner-stopped",
        patterns=(rf"^mlbench: error: (?!.*(?:{NO_SPACE.pattern}|bad_alloc))(.*?)[. ]*$",),
        message="the runner stopped: {}.",
        remedy="Check `model`, `backend` and `libraries`. The log has the runtime's own words.",
        exit_codes=(1,),
    ),
)
