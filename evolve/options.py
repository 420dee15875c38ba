"""Every option, declared once, for the API's keywords, the flags, a config file's keys and a reproduction command."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from enum import StrEnum
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal, TypedDict, get_type_hints

from evolve.core import defaults, limits
from evolve.search import BUILTIN_SEARCHES

# Listed here because importing the arbiters would load NumPy for --help. A test compares the two lists.
ARBITER_NAMES = "w-learning, top-q, negotiated, greatest-mass, w-learning-online, single-q, monolithic, random"
FIGURE_FORMATS = ("png", "svg", "pdf")

type WorldChoice = Any
"""A name, a file, or a `sim.World`."""
type ProblemChoice = Any
"""`FILE.py`, `FILE.py:name`, `FILE.toml` with a command, or an `evolve.Problem`."""
type FitnessChoice = Any
"""A name, a file, `FILE.py:function`, a mapping of points, a Python function, or a `fitness.Fitness`."""
type ArbiterChoice = Any
"""A name, a file, `FILE.py:name`, or a `sim.Arbiter`."""
type SearchChoice = Any
"""A name, a file, `FILE.py:name`, or a subclass of `evolve.Search`."""
type RewardsChoice = Any
"""Numbers, a mapping, rows of numbers, a data frame, a `Run`, or text as on the command line."""


class Group(StrEnum):
    """The sections of --help, after the options that have none."""

    SUBJECT = "what is evaluated"
    SEARCH = "search"
    LENGTH = "length of the search"
    EXECUTION = "execution"


@dataclass(frozen=True)
class Option:
    """How an option is parsed and described.

    Attributes:
        kind: A `range` means an integer within it.
        default: None if there is none, or if it depends on other options.
        flag_name: If it differs from the keyword.
        path: Whether a value in a config file is relative to that file: always, if it has a file's extension, or
            also if it is a run's directory.
        code_keyword: If a value can be a file of code, the option of `resume` that names it again.
        needs_problem: Whether a world refuses it.
    """

    metavar: str
    description: str
    kind: range | Literal["number", "seconds", "jobs", "devices", "text", "list", "pairs", "flag", "any"] = "text"
    group: Group | None = None
    _: KW_ONLY
    default: Any = None
    flag_name: str = ""
    path: Literal["always", "file", "run"] | None = None
    code_keyword: str = ""
    needs_problem: bool = False

    @property
    def help(self) -> str:
        return self.description if self.default is None else f"{self.description} (default {self.default})"

    def format_flag(self, keyword: str) -> str:
        return "--" + (self.flag_name or keyword).replace("_", "-")


def _declare_count(description: str, low: int, high: int, group: Group | None = None, **attributes: Any) -> Option:
    return Option("N", description, range(low, high + 1), group, **attributes)


def _declare_code(keyword: str, metavar: str, description: str, group: Group | None, is_list: bool = False) -> Option:
    return Option(metavar, description, "list" if is_list else "any", group, path="file", code_keyword=keyword)


def _declare_generations(description: str, default: int | None = None) -> Option:
    return _declare_count(description, 1, limits.MAX_GENERATION_COUNT, Group.LENGTH, default=default)


def _declare_population(default: str) -> Option:
    description = f"candidates in a generation (default {default})"
    return _declare_count(description, 2, limits.MAX_POPULATION_SIZE, Group.SEARCH)


def _declare_budget(default: str) -> Option:
    description = f"total calls of the problem, in all phases (default {default})"
    return _declare_count(description, 1, limits.MAX_BUDGET, Group.LENGTH, needs_problem=True)


def _declare_repeats(default: int) -> Option:
    return _declare_count("search seeds for each contender", 1, limits.MAX_REPEAT_COUNT, default=default)


def _describe_run_default(name: str) -> str:
    world, problem = (getattr(values, name) for values in (defaults.SHARED_Q_DEFAULTS, defaults.PROBLEM_DEFAULTS))
    return f"{world}; for a problem, {problem}"


class ExecutionOptions(TypedDict, total=False):
    """Where the work is done."""

    jobs: Annotated[
        int,
        Option(
            "J",
            f"parallel jobs; -1 is all cores (default; for a problem, at most {defaults.MAX_DEFAULT_WORKER_COUNT})",
            "jobs",
            Group.EXECUTION,
        ),
    ]
    scheduler: Annotated[str, Option("tcp://HOST:PORT", "evaluate on this Dask cluster", "text", Group.EXECUTION)]
    quiet: Annotated[bool, Option("", "show no progress", "flag", Group.EXECUTION)]


class WorldOptions(TypedDict, total=False):
    world: Annotated[
        WorldChoice, _declare_code("world", "WORLD", "house (default), ant, vacuum, FILE.py or gym:ID", Group.SUBJECT)
    ]
    problem: Annotated[
        ProblemChoice,
        _declare_code(
            "problem", "FILE", "your training code, FILE.py or FILE.toml, in place of a world", Group.SUBJECT
        ),
    ]


class SettingsOptions(WorldOptions, total=False):
    arbiter: Annotated[
        ArbiterChoice,
        _declare_code("arbiter", "NAME", "list this arbiter's settings (default: the world's)", Group.SUBJECT),
    ]


class CallOptions(TypedDict, total=False):
    timeout: Annotated[
        float, Option("SECONDS", "fail a call that takes longer", "seconds", Group.EXECUTION, needs_problem=True)
    ]
    devices: Annotated[
        Sequence[int | str],
        Option(
            "0,1,...",
            "each worker's CUDA_VISIBLE_DEVICES; it sets the default of --jobs",
            "devices",
            Group.EXECUTION,
            needs_problem=True,
        ),
    ]


class SeedOptions(ExecutionOptions, total=False):
    seed: Annotated[int, Option("S", "seeds every random draw (default: random)", range(limits.MAX_SEED + 1))]
    settings: Annotated[
        Mapping[str, float],
        Option(
            "NAME=VALUE",
            "change settings: house.size=12 learning.gamma=0.7 points.fire_large=-1",
            "pairs",
            Group.SUBJECT,
            flag_name="set",
        ),
    ]


class EvaluationOptions(SeedOptions, WorldOptions, CallOptions, total=False):
    """What is evaluated, and how it is scored."""

    fitness: Annotated[
        FitnessChoice,
        _declare_code(
            "fitness", "F", "revised, original, FILE.toml or FILE.py:function (default: the world's)", Group.SUBJECT
        ),
    ]
    arbiter: Annotated[
        ArbiterChoice,
        _declare_code(
            "arbiter", "NAME", f"{ARBITER_NAMES}, a baseline such as hierarchy, or FILE.py:name", Group.SUBJECT
        ),
    ]
    config: Annotated[
        str | Path,
        Option("FILE.toml", "read options and settings from a file; flags override it", "text", Group.SUBJECT),
    ]


class TrialOptions(EvaluationOptions, total=False):
    trials: Annotated[int, _declare_count("held-out trials for each published score", 1, limits.MAX_TRIAL_COUNT)]
    failure_score: Annotated[
        float,
        Option(
            "SCORE", "a failed call's score (default: the worst measured)", "number", Group.SUBJECT, needs_problem=True
        ),
    ]


class DurationOptions(TypedDict, total=False):
    generations: Annotated[
        int, _declare_generations(f"total generations (default {defaults.SHARED_Q_DEFAULTS.generations})")
    ]
    budget: Annotated[int, _declare_budget(str(defaults.DEFAULT_BUDGET))]
    time_limit: Annotated[
        float, Option("SECONDS", "start no generation after this long; the race follows", "seconds", Group.LENGTH)
    ]


class OutputDirectoryOptions(TypedDict, total=False):
    out: Annotated[str | Path, Option("DIR", "a new directory for the results (default: under runs/)", path="always")]


class RunOptions(TrialOptions, DurationOptions, OutputDirectoryOptions, total=False):
    population: Annotated[int, _declare_population(_describe_run_default("population"))]
    search: Annotated[
        SearchChoice,
        _declare_code(
            "search",
            "NAME",
            f"{', '.join(BUILTIN_SEARCHES)} or FILE.py:name (default {_describe_run_default('search')})",
            Group.SEARCH,
        ),
    ]
    objectives: Annotated[
        Sequence[FitnessChoice],
        _declare_code(
            "fitness", "F", "for nsga2: fitness functions, EVENT, min:EVENT or max:EVENT", Group.SEARCH, is_list=True
        ),
    ]
    target: Annotated[
        float, Option("SCORE", "stop once the population's median score reaches this", "number", Group.LENGTH)
    ]
    plateau: Annotated[
        int,
        _declare_count(
            "stop after N generations with no gain above the noise", 3, limits.MAX_GENERATION_COUNT, Group.LENGTH
        ),
    ]
    start: Annotated[
        RewardsChoice,
        Option("REWARDS", "start from these vectors, or from a run's champion", "any", Group.SEARCH, path="run"),
    ]
    history: Annotated[
        Sequence[str | Path],
        Option("RUN|CSV", "earlier results that guide the search, at no cost", "list", Group.SEARCH, path="always"),
    ]
    window: Annotated[
        int,
        _declare_count(
            "the most calls in flight (default: from --jobs)", 2, limits.MAX_BUDGET, Group.SEARCH, needs_problem=True
        ),
    ]
    fix: Annotated[Mapping[str, float], Option("AGENT=R", "hold a reward at one value", "pairs", Group.SEARCH)]
    bounds: Annotated[
        Mapping[str, tuple[float, float]],
        Option("AGENT=LOW:HIGH", "search a reward in this range; add :log or :linear", "pairs", Group.SEARCH),
    ]


class TrustedCodeOptions(WorldOptions, total=False):
    """The Python code of a stored result, which is only executed if the user names it."""

    fitness: Annotated[
        Sequence[FitnessChoice],
        _declare_code("fitness", "FILE.py:function", "the result's Python fitness code", Group.SUBJECT, is_list=True),
    ]
    arbiter: Annotated[
        Sequence[ArbiterChoice],
        _declare_code("arbiter", "FILE.py:name", "the result's Python arbiters", Group.SUBJECT, is_list=True),
    ]
    search: Annotated[
        Sequence[SearchChoice],
        _declare_code("search", "FILE.py:name", "the result's Python searches", Group.SEARCH, is_list=True),
    ]


class ResumeOptions(ExecutionOptions, TrustedCodeOptions, CallOptions, DurationOptions, total=False):
    pass


class SweepOptions(TypedDict, total=False):
    sweep: Annotated[Mapping[str, Sequence[float]], Option("NAME=V1,V2,...", "repeat at each of these values", "pairs")]


class ScoreOptions(TrialOptions, SweepOptions, total=False):
    per_trial: Annotated[bool, Option("", "give the result of each trial, not their summary", "flag")]


class CompareOptions(RunOptions, SweepOptions, total=False):
    repeats: Annotated[int, _declare_repeats(default=5)]
    arbiters: Annotated[
        Sequence[ArbiterChoice], _declare_code("arbiter", "NAME", "compare these arbiters", None, is_list=True)
    ]
    searches: Annotated[
        Sequence[SearchChoice], _declare_code("search", "NAME", "compare these searches", None, is_list=True)
    ]


class AuditOptions(RunOptions, total=False):
    generations: Annotated[
        int,
        _declare_generations(
            f"generations of each search (default {defaults.AUDIT_GENERATION_COUNT}, or more with many rewards)"
        ),
    ]
    population: Annotated[int, _declare_population(f"at most {defaults.AUDIT_POPULATION_SIZE}")]
    budget: Annotated[int, _declare_budget(f"{defaults.AUDIT_BUDGET}; with --rewards, {defaults.REWARD_AUDIT_BUDGET}")]
    trials: Annotated[
        int,
        _declare_count(
            f"trials that confirm a finding (default {defaults.AUDIT_TRIAL_COUNT}; "
            f"for a problem, {defaults.PROBLEM_DEFAULTS.trials})",
            1,
            limits.MAX_TRIAL_COUNT,
        ),
    ]
    truth: Annotated[
        FitnessChoice, _declare_code("fitness", "F", "the true objective, in the forms of --fitness", None)
    ]
    rewards: Annotated[
        RewardsChoice,
        Option("R", "audit this training reward: numbers, a name such as baseline, or a run", "any", path="run"),
    ]
    reference: Annotated[RewardsChoice, Option("REWARDS", "vectors whose behaviour is acceptable", "any", path="run")]


class ExplainOptions(TrialOptions, total=False):
    state: Annotated[
        Mapping[str, Sequence[int]],
        Option("AGENT=V1,V2", "show this agent's action probabilities in this state", "pairs"),
    ]
    out: Annotated[str | Path, Option("DIR", "where to save tables and figures (default: in the run directory)")]


class ReplayOptions(EvaluationOptions, total=False):
    steps: Annotated[int, _declare_count("steps to show", 1, limits.MAX_REPLAY_STEP_COUNT, default=200)]
    out: Annotated[str | Path, Option("FILE.gif", "where to save it (default: in the run directory)")]


class PaperOptions(SeedOptions, OutputDirectoryOptions, total=False):
    repeats: Annotated[int, _declare_repeats(default=3)]
    generations: Annotated[int, _declare_generations("generations of each search", default=50)]
    trials: Annotated[int, _declare_count("held-out trials for each score", 2, limits.MAX_TRIAL_COUNT)]


class PlotOptions(TypedDict, total=False):
    format: Annotated[str, Option("|".join(FIGURE_FORMATS), "the figures' file format", default="png")]
    out: Annotated[str | Path, Option("DIR", "where to save them (default: the directory; for several, under runs/)")]


@cache
def get_declared_options(options_type: type) -> frozendict[str, Option]:
    hints = get_type_hints(options_type, include_extras=True)
    return frozendict({name: hint.__metadata__[0] for name, hint in hints.items()})


def get_defaults(options_type: type) -> dict[str, Any]:
    return {
        name: option.default
        for name, option in get_declared_options(options_type).items()
        if option.default is not None
    }


def read_option(options_type: type, options: Mapping[str, Any], name: str) -> Any:
    return options.get(name, get_declared_options(options_type)[name].default)


ALL_OPTIONS = {
    name: option
    for options_type in (ReplayOptions, ExplainOptions, AuditOptions, CompareOptions, ScoreOptions)
    for name, option in get_declared_options(options_type).items()
}


def list_stored_options(record_fields: Collection[str]) -> list[str]:
    """Return the options whose value a record holds as it is, in the field of the same name."""
    return [
        name
        for name, option in ALL_OPTIONS.items()
        if name in record_fields and option.kind not in ("any", "list", "pairs")
    ]
