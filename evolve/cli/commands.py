"""The commands: the function of the API that each calls, and how its result is printed."""

import sys
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pkgutil import resolve_name
from typing import Any

from evolve import options
from evolve.options import Option
from sim.support.errors import InputError

DEFAULT_COMMAND = "run"


@dataclass(frozen=True, kw_only=True)
class Operand:
    metavar: str
    help: str
    min_count: int = 1
    max_count: int = 1

    @property
    def usage(self) -> str:
        text = self.metavar if self.max_count == 1 else f"{self.metavar} ..."
        return text if self.min_count else f"[{text}]"


@dataclass(frozen=True, kw_only=True)
class Command:
    """The functions are given as `module:name`, so that only those of one command are imported.

    Attributes:
        formatter: Takes the result of `function`, and returns the text to print, whole or in pieces.
        json_formatter: Its replacement under --json, if the command has that option.
        rewards_option: The command's --rewards, whose numbers may be several arguments.
    """

    summary: str
    example: str  # arguments
    options_type: type
    function: str
    formatter: str = "builtins:str"
    json_formatter: str = ""
    operand: Operand | None = None
    rewards_option: Option | None = None

    def get_options(self) -> dict[str, Option]:
        json_option = Option("", "print only JSON", "flag") if self.json_formatter else None
        extras = {
            name: option for name, option in {"rewards": self.rewards_option, "json": json_option}.items() if option
        }
        return {**options.get_declared_options(self.options_type), **extras}

    def execute(self, operands: list[str], raw_options: dict[str, Any]) -> Iterable[str]:
        formatter = self.json_formatter if raw_options.pop("json", False) else self.formatter
        if "rewards" in raw_options:
            if operands and self.operand is _OPTIONAL_RUN:
                raise InputError("give a run directory or --rewards, not both")
            raw_options["rewards"] = " ".join(raw_options["rewards"])
        result = resolve_name(self.function)(*operands, **raw_options)
        text: Iterable[str] = resolve_name(formatter)(result)
        return text


_REWARDS_OPTION = Option("X", "numbers (.6,.4,...), paper-original, paper-revised, a run directory or a CSV", "list")
_FORMAT_RESULT = "evolve.reporting.summary:format_result"
_OPTIONAL_RUN = Operand(metavar="RUN", help="a run directory, in place of --rewards", min_count=0)
_RESULT_DIRECTORY = Operand(metavar="DIR", help="a run or comparison directory")

COMMANDS = {
    "run": Command(
        summary="Search for the rewards that score best, and save the run.",
        example="--generations 100 --fitness original --out runs/first",
        function="evolve:run",
        formatter=_FORMAT_RESULT,
        options_type=options.RunOptions,
    ),
    "resume": Command(
        summary="Finish an interrupted run, comparison or audit, or extend a run.",
        example="runs/first --generations 200",
        function="evolve:resume",
        formatter=_FORMAT_RESULT,
        options_type=options.ResumeOptions,
        operand=_RESULT_DIRECTORY,
    ),
    "score": Command(
        summary="Score reward vectors on held-out trials.",
        example="--rewards .6,.4,.3,.02,.1,.2,.3,.8 --trials 50",
        function="evolve.api.score:iterate_score_results",
        formatter="evolve.reporting.scores:format_score_results",
        json_formatter="evolve.reporting.scores:stream_score_json",
        options_type=options.ScoreOptions,
        operand=_OPTIONAL_RUN,
        rewards_option=_REWARDS_OPTION,
    ),
    "plot": Command(
        summary="Draw the figures of a run or comparison, or overlay several runs.",
        example="runs/first runs/second --format pdf",
        function="evolve:plot",
        formatter="evolve.api.plot:SavedFigures.describe",
        options_type=options.PlotOptions,
        operand=Operand(metavar="DIR", help="a comparison directory, or run directories", max_count=sys.maxsize),
    ),
    "compare": Command(
        summary="Compare fitness functions, arbiters or searches.",
        example="original revised --repeats 3",
        function="evolve:compare",
        formatter=_FORMAT_RESULT,
        json_formatter="evolve.reporting.comparison:format_comparison_json",
        options_type=options.CompareOptions,
        operand=Operand(
            metavar="FITNESS|RUN",
            help="fitness functions to evolve under, or existing run directories",
            min_count=0,
            max_count=sys.maxsize,
        ),
    ),
    "audit": Command(
        summary="Find an exploit of a fitness function or a training reward, show it, and repair it.",
        example="original --truth revised",
        function="evolve:audit",
        formatter="evolve.reporting.audit:format_audit",
        json_formatter="evolve.reporting.audit:format_audit_json",
        options_type=options.AuditOptions,
        operand=Operand(
            metavar="FITNESS|RUN",
            help="a fitness function or a run directory",
            min_count=0,
        ),
        rewards_option=replace(options.ALL_OPTIONS["rewards"], kind="list"),
    ),
    "explain": Command(
        summary="Show what a vector learns, and which rewards matter.",
        example="runs/first --state fire=4,1",
        function="evolve:explain",
        formatter="evolve.reporting.explanation:Explanation.describe",
        options_type=options.ExplainOptions,
        operand=_OPTIONAL_RUN,
        rewards_option=_REWARDS_OPTION,
    ),
    "replay": Command(
        summary="Save a GIF of a vector's behaviour.",
        example="runs/first --steps 100",
        function="evolve:replay",
        options_type=options.ReplayOptions,
        operand=_OPTIONAL_RUN,
        rewards_option=_REWARDS_OPTION,
    ),
    "report": Command(
        summary="Write one self-contained page about a run or comparison.",
        example="runs/first",
        function="evolve:report",
        options_type=options.TrustedCodeOptions,
        operand=_RESULT_DIRECTORY,
    ),
    "settings": Command(
        summary="List a world's agents, events, arbiters and settings.",
        example="--world ant",
        function="evolve.api.settings:describe_world",
        options_type=options.SettingsOptions,
    ),
    "paper": Command(
        summary="Repeat Humphrys's 1996 study, and test its claims.",
        example="--seed 1",
        function="evolve:paper",
        formatter="evolve.reporting.paper:Study.describe",
        options_type=options.PaperOptions,
    ),
}
