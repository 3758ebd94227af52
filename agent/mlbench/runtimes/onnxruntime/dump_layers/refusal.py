"""Why a model was not run."""


class Refusal(Exception):
    """Its arguments are the cause, then lines of detail and the remedy."""

    status = "failed"


class Unequipped(Refusal):
    """The device lacks something, so the model is not to blame."""

    status = "error"
