"""The commands behind `make`. At the top of the repository: python -m support.runner COMMAND [NAME=value ...]

A command is a function whose keyword parameters, all text, are its settings.
"""

import inspect
import os
import pkgutil
import sys
from collections.abc import Callable, Mapping, Sequence

COMMANDS = {  # each is imported only when it is run
    "figures": "support.figures:figures",
    "bench": "support.figures:bench",
    "compare": "support.compare:compare",
    "label": "support.label:label",
    "lab": "support.label:lab",
    "notebooks": "support.execution:refresh",
}
FROM_MAKE = "MAKE_SETTING_"  # the Makefile hands over what was typed as environment variables that start so


def main(arguments: Sequence[str]) -> None:
    """Run a command with the settings from `make` and from the arguments. A mistake ends in one message."""
    if not arguments or arguments[0] not in COMMANDS or not all("=" in each for each in arguments[1:]):
        sys.exit(f"Usage: python -m support.runner {{{','.join(COMMANDS)}}} [NAME=value ...]")
    from_make = [name for name in os.environ if name.startswith(FROM_MAKE)]
    settings = {name.removeprefix(FROM_MAKE): os.environ.pop(name) for name in from_make}
    settings |= {name: text for name, _, text in (each.partition("=") for each in arguments[1:])}
    command = pkgutil.resolve_name(COMMANDS[arguments[0]])
    try:
        command(**_as_keywords(settings, command, keep_case=arguments[0] == "figures"))
    except (ValueError, OSError) as error:
        sys.exit(str(error))


def _as_keywords(
    settings: Mapping[str, str], command: Callable[..., None], keep_case: bool
) -> dict[str, str]:
    """The settings by lower-case name. Any that the command does not name are for its `**` to judge."""
    signature = inspect.getfullargspec(command)
    names = signature.args + signature.kwonlyargs
    keywords = {}
    for typed, text in settings.items():
        if typed.lower() not in names and not signature.varkw:
            raise ValueError(f"Unknown setting {typed}. The settings are {' '.join(names).upper()}.")
        keywords[typed if keep_case and typed.lower() not in names else typed.lower()] = text
    return keywords


if __name__ == "__main__":
    main(sys.argv[1:])
