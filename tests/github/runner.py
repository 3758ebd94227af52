"""A small model of how the Actions runner reads a step's log and its output file.

It follows ActionCommand.cs, ActionCommandManager.cs and FileCommandManager.cs of actions/runner
at 258d6c8. `act` reads commands by looser rules, so it cannot judge injection.
"""

import re
from dataclasses import dataclass
from urllib.parse import unquote

KNOWN = {
    *("add-mask", "add-matcher", "add-path", "debug", "echo", "endgroup", "error", "group"),
    *("notice", "remove-matcher", "save-state", "set-env", "set-output", "stop-commands"),
    "warning",
}
# The prefix, the end of the name and properties, and what parts the properties.
FORMS = (re.compile(r"^\s*::(.*?)::(.*)"), ","), (re.compile(r"##\[(.*?)\](.*)"), ";")


@dataclass
class Command:
    name: str
    properties: dict
    data: str


def obeyed(log):
    """The commands that the runner would carry out, less the fences."""
    commands, fence = [], None
    for line in re.split(r"\r\n|\r|\n", log):
        command = _parse(line, KNOWN | {fence})
        if command is None:
            continue
        if fence:
            fence = None if command.name == fence else fence
        elif command.name == "stop-commands":
            fence = command.data.lower()
        else:
            commands.append(command)
    assert fence is None, "the log ends with commands stopped"
    return commands


def _parse(line, known):
    for form, separator in FORMS:
        if match := form.search(line):
            name, _, rest = match[1].partition(" ")
            if name.lower() in known:
                pairs = (pair.split("=", 1) for pair in rest.split(separator) if "=" in pair)
                properties = {key: _unescape(value, "0D|0A|3A|2C|25") for key, value in pairs}
                return Command(name.lower(), properties, _unescape(match[2], "0D|0A|25"))
    return None


def _unescape(text, codes):
    return re.sub(f"%({codes})", lambda match: unquote(match[0]), text)


def outputs_in(text):
    outputs, lines = {}, iter(text.split("\n"))
    for line in filter(None, lines):
        name, sign, value = re.fullmatch(r"(.+?)(=|<<)(.*)", line).groups()
        outputs[name] = value if sign == "=" else "\n".join(iter(lines.__next__, value))
    return outputs
