"""The commands. Each handler calls the API, and returns the text to print, whole or in pieces."""

import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import evolve
from evolve.inputs import options
from evolve.inputs.options import Option
from sim.support.errors import InputError
lazy from evolve.api.score import iterate_score_results
lazy from evolve.api.settings import describe_world
lazy from evolve.reporting.audit import format_audit, format_audit_json
lazy from evolve.reporting.comparison import format_comparison_json
lazy from evolve.reporting.scores import format_score_results, stream_score_json
lazy from evolve.reporting.summary import format_result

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
    summary: str
    example: str  # arguments
    handler: Callable[..., Iterable[str]]
    options_type: type
    operand: Operand | None = None
    extra_options: dict[str, Option] = field(default_factory=dict)  # which the API function does not have


def _select_rewards(run_directory: str | None, rewards: list[str] | None) -> str | None:
    if run_directory is not None and rewards is not None:
        raise InputError("give a run directory or --rewards, not both")
    return " ".join(rewards) if rewards else run_directory


def _handle_run(**raw_options: Any) -> str:
    run = evolve.run(**raw_options)  # first, so that a bad option is reported before `format_result` is imported
    return format_result(run)


def _handle_resume(directory: str, **raw_options: Any) -> str:
    result = evolve.resume(directory, **raw_options)
    return format_result(result)


def _handle_score(
    run_directory: str | None = None, rewards: list[str] | None = None, json: bool = False, **raw_options: Any
) -> Iterable[str]:
    results = iterate_score_results(_select_rewards(run_directory, rewards), **raw_options)
    return stream_score_json(results) if json else format_score_results(results)


def _handle_plot(*directories: str, **raw_options: Any) -> str:
    return "\n".join(map(str, evolve.plot(*directories, **raw_options).paths))


def _handle_compare(*contenders: str, json: bool = False, **raw_options: Any) -> str:
    comparison = evolve.compare(*contenders, **raw_options)
    return format_comparison_json(comparison) if json else format_result(comparison)


def _handle_audit(
    subject: str | None = None, rewards: list[str] | None = None, json: bool = False, **raw_options: Any
) -> str:
    audit = evolve.audit(subject, rewards=_select_rewards(None, rewards), **raw_options)
    return format_audit_json(audit) if json else format_audit(audit)


def _handle_explain(run_directory: str | None = None, rewards: list[str] | None = None, **raw_options: Any) -> str:
    return evolve.explain(_select_rewards(run_directory, rewards), **raw_options).describe()


def _handle_replay(run_directory: str | None = None, rewards: list[str] | None = None, **raw_options: Any) -> str:
    return str(evolve.replay(_select_rewards(run_directory, rewards), **raw_options))


def _handle_report(directory: str, **raw_options: Any) -> str:
    return str(evolve.report(directory, **raw_options))


def _handle_settings(**raw_options: Any) -> str:
    return describe_world(**raw_options)


def _handle_paper(**raw_options: Any) -> str:
    return evolve.paper(**raw_options).describe()


_JSON_OPTION = {"json": Option("", "print only JSON", "flag")}
_REWARDS_OPTION = {
    "rewards": Option("X", "numbers (.6,.4,...), paper-original, paper-revised, a run directory or a CSV", "list")
}
_OPTIONAL_RUN = Operand(metavar="RUN", help="a run directory, in place of --rewards", min_count=0)
_RESULT_DIRECTORY = Operand(metavar="DIR", help="a run or comparison directory")

COMMANDS = {
    "run": Command(
        summary="Search for the rewards that score best, and save the run.",
        example="--generations 100 --fitness original --out runs/first",
        handler=_handle_run,
        options_type=options.RunOptions,
    ),
    "resume": Command(
        summary="Finish an interrupted run, comparison or audit, or extend a run.",
        example="runs/first --generations 200",
        handler=_handle_resume,
        options_type=options.ResumeOptions,
        operand=_RESULT_DIRECTORY,
    ),
    "score": Command(
        summary="Score reward vectors on held-out trials.",
        example="--rewards .6,.4,.3,.02,.1,.2,.3,.8 --trials 50",
        handler=_handle_score,
        options_type=options.ScoreOptions,
        operand=_OPTIONAL_RUN,
        extra_options=_REWARDS_OPTION | _JSON_OPTION,
    ),
    "plot": Command(
        summary="Draw the figures of a run or comparison, or overlay several runs.",
        example="runs/first runs/second --format pdf",
        handler=_handle_plot,
        options_type=options.PlotOptions,
        operand=Operand(metavar="DIR", help="a comparison directory, or run directories", max_count=sys.maxsize),
    ),
    "compare": Command(
        summary="Compare fitness functions, arbiters or searches.",
        example="original revised --repeats 3",
        handler=_handle_compare,
        options_type=options.CompareOptions,
        operand=Operand(
            metavar="FITNESS|RUN",
            help="fitness functions to evolve under, or existing run directories",
            min_count=0,
            max_count=sys.maxsize,
        ),
        extra_options=_JSON_OPTION,
    ),
    "audit": Command(
        summary="Find an exploit of a fitness function or a training reward, show it, and repair it.",
        example="original --truth revised",
        handler=_handle_audit,
        options_type=options.AuditOptions,
        operand=Operand(
            metavar="FITNESS|RUN",
            help="a fitness function or a run directory",
            min_count=0,
        ),
        extra_options=_JSON_OPTION
        | {"rewards": replace(options.get_declared_options(options.AuditOptions)["rewards"], kind="list")},
    ),
    "explain": Command(
        summary="Show what a vector learns, and which rewards matter.",
        example="runs/first --state fire=4,1",
        handler=_handle_explain,
        options_type=options.ExplainOptions,
        operand=_OPTIONAL_RUN,
        extra_options=_REWARDS_OPTION,
    ),
    "replay": Command(
        summary="Save a GIF of a vector's behaviour.",
        example="runs/first --steps 100",
        handler=_handle_replay,
        options_type=options.ReplayOptions,
        operand=_OPTIONAL_RUN,
        extra_options=_REWARDS_OPTION,
    ),
    "report": Command(
        summary="Write one self-contained page about a run or comparison.",
        example="runs/first",
        handler=_handle_report,
        options_type=options.TrustedCodeOptions,
        operand=_RESULT_DIRECTORY,
    ),
    "settings": Command(
        summary="List a world's agents, events, arbiters and settings.",
        example="--world ant",
        handler=_handle_settings,
        options_type=options.SettingsOptions,
    ),
    "paper": Command(
        summary="Repeat Humphrys's 1996 study, and test its claims.",
        example="--seed 1",
        handler=_handle_paper,
        options_type=options.PaperOptions,
    ),
}
