"""Status streams, in the form that `am instrument -r` prints them."""

ENDED = "INSTRUMENTATION_RESULT: stream=\n\nTime: 0,5\n\nOK (1 test)\n\nINSTRUMENTATION_CODE: -1\n"
CRASHED = "INSTRUMENTATION_RESULT: shortMsg=Process crashed.\nINSTRUMENTATION_CODE: 0\n"


def status(code, **values):
    lines = [f"INSTRUMENTATION_STATUS: {key}={value}\n" for key, value in values.items()]
    return f"{''.join(lines)}INSTRUMENTATION_STATUS_CODE: {code}\n"


def ran(name, code=0, of=1, **more):
    """A test that starts, and ends with this code, or with None does not end."""
    named = {"class": "com.acme.NetTest", "test": name, "numtests": of}
    return status(1, **named) + ("" if code is None else status(code, **named, **more))
