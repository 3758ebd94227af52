"""`cache: true`: plays a stored run of a command back, for the checks to judge anew."""
