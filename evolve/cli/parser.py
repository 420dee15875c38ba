"""From command-line arguments to a call of a command. The flags come from the options' declarations."""

import argparse
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, NoReturn

from evolve.cli.commands import COMMANDS, DEFAULT_COMMAND, Command
from evolve.options import Group, Option
from evolve.version import VERSION
from sim.support.errors import InputError
from sim.support.validation import require_known


class _ArgumentParser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see {self.prog} --help)")


def _create_parser(name: str, command: Command, options: Mapping[str, Option]) -> _ArgumentParser:
    other_commands = [f"  {key:<9}{value.summary}" for key, value in COMMANDS.items() if key != DEFAULT_COMMAND]
    is_default = name == DEFAULT_COMMAND
    program = "python -m evolve" if is_default else f"python -m evolve {name}"
    epilog = ["example:", f"  {program} {command.example}"]
    if is_default:
        epilog += ["", "other commands, each with its own --help:", *other_commands]
    parser = _ArgumentParser(
        prog=program,
        usage=" ".join(["%(prog)s", *([command.operand.usage] if command.operand else []), "[options]"]),
        description=command.summary,
        epilog="\n".join(epilog),
        formatter_class=argparse.RawDescriptionHelpFormatter,
        argument_default=argparse.SUPPRESS,
        allow_abbrev=False,
    )
    if command.operand:
        parser.add_argument("operands", metavar=command.operand.metavar, nargs="*", help=command.operand.help)
    groups: dict[Group | None, Any] = {None: parser} | {group: parser.add_argument_group(group) for group in Group}
    for keyword, option in options.items():
        parameters: dict[str, Any] = {"action": "store_true"} if option.kind == "flag" else {"metavar": option.metavar}
        if option.kind in ("list", "pairs"):
            parameters |= {"action": "extend", "nargs": "+"}
        groups[option.group].add_argument(option.format_flag(keyword), dest=keyword, help=option.help, **parameters)
    parser.add_argument("--version", action="version", version=f"reward-evolve {VERSION}")
    return parser


def _parse_pairs(flag: str, metavar: str, arguments: list[str]) -> dict[str, str]:
    for argument in arguments:
        if "=" not in argument:
            raise InputError(f"{flag} takes {metavar}, not {argument!r}")
    return dict(argument.split("=", 1) for argument in arguments)


def parse_arguments(arguments: Sequence[str]) -> Callable[[], Iterable[str]]:
    """Return the command, bound to its operands and its raw options."""
    name = DEFAULT_COMMAND
    if arguments and not arguments[0].startswith("-"):
        name, *arguments = arguments
    require_known("command", [name], COMMANDS)
    command = COMMANDS[name]
    options = command.get_options()
    flags = {keyword: option.format_flag(keyword) for keyword, option in options.items()}
    parser = _create_parser(name, command, options)
    namespace, unknown_arguments = parser.parse_known_intermixed_args(arguments)
    require_known("option", [argument.partition("=")[0] for argument in unknown_arguments], flags.values())

    raw_options = vars(namespace)
    operands = raw_options.pop("operands", [])
    if (operand := command.operand) and not operand.min_count <= len(operands) <= operand.max_count:
        expected_count = "one" if operand.max_count == 1 else "at least one"
        parser.error(f"{name} takes {expected_count} {operand.metavar}, not {len(operands)}")
    for keyword, value in raw_options.items():
        if options[keyword].kind == "pairs":
            raw_options[keyword] = _parse_pairs(flags[keyword], options[keyword].metavar, value)
    return partial(command.execute, operands, raw_options)
