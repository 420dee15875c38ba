"""Every option, declared once: the API's keywords, the command line's flags and a config file's keys."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, TypedDict, get_type_hints

from evolve.core import limits
from evolve.search import BUILTIN_SEARCHES

# Listed here because importing the arbiters would load NumPy for --help. A test compares the two lists.
ARBITER_NAMES = "w-learning, top-q, negotiated, greatest-mass, w-learning-online, single-q, monolithic, random"
FIGURE_FORMATS = ("png", "svg", "pdf")
AUDIT_GENERATION_COUNT = 20
AUDIT_POPULATION_SIZE = 32
AUDIT_TRIAL_COUNT = 50
AUDIT_BUDGET = 500
REWARD_AUDIT_BUDGET = 40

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


@dataclass(frozen=True)
class Option:
    """How an option is parsed and described. A `range` as `kind` means an integer within it."""

    metavar: str
    help: str
    kind: range | Literal["number", "seconds", "jobs", "devices", "text", "list", "pairs", "flag", "any"] = "text"
    flag_name: str = ""  # if it differs from the keyword

    def format_flag(self, keyword: str) -> str:
        return "--" + (self.flag_name or keyword).replace("_", "-")


def _declare_count(description: str, low: int, high: int) -> Option:
    return Option("N", description, range(low, high + 1))


class ExecutionOptions(TypedDict, total=False):
    """Where the work is done. These never change a result."""

    jobs: Annotated[int, Option("J", "parallel jobs; -1 is all cores (default; for a problem, at most 8)", "jobs")]
    scheduler: Annotated[str, Option("tcp://HOST:PORT", "evaluate on this Dask cluster")]
    quiet: Annotated[bool, Option("", "show no progress", "flag")]


class WorldOptions(TypedDict, total=False):
    world: Annotated[WorldChoice, Option("WORLD", "house (default), ant, vacuum, FILE.py or gym:ID", "any")]
    problem: Annotated[
        ProblemChoice, Option("FILE", "your own training code, FILE.py or FILE.toml, in place of a world", "any")
    ]


class SettingsOptions(WorldOptions, total=False):
    arbiter: Annotated[ArbiterChoice, Option("NAME", "list this arbiter's settings (default: the world's)", "any")]


class CallOptions(TypedDict, total=False):
    timeout: Annotated[float, Option("SECONDS", "fail a call of the problem that takes longer", "seconds")]
    devices: Annotated[
        Sequence[int | str],
        Option("0,1,...", "each worker's CUDA_VISIBLE_DEVICES; it sets the default of --jobs", "devices"),
    ]


class SeedOptions(ExecutionOptions, total=False):
    seed: Annotated[int, Option("S", "seeds every random draw (default: random)", range(limits.MAX_SEED + 1))]
    settings: Annotated[
        Mapping[str, float],
        Option("NAME=VALUE", "change settings: house.size=12 learning.gamma=0.7 points.fire_large=-1", "pairs", "set"),
    ]


class EvaluationOptions(SeedOptions, WorldOptions, CallOptions, total=False):
    """What is evaluated, and how it is scored."""

    fitness: Annotated[
        FitnessChoice, Option("F", "revised, original, FILE.toml or FILE.py:function (default: the world's)", "any")
    ]
    arbiter: Annotated[
        ArbiterChoice, Option("NAME", f"{ARBITER_NAMES}, a baseline such as hierarchy, or FILE.py:name", "any")
    ]
    config: Annotated[str | Path, Option("FILE.toml", "read options and settings from a file; flags override it")]


class TrialOptions(EvaluationOptions, total=False):
    trials: Annotated[int, _declare_count("held-out trials for each published score", 1, limits.MAX_TRIAL_COUNT)]
    failure_score: Annotated[
        float, Option("SCORE", "what a failed call counts as (default: the worst measured)", "number")
    ]


class DurationOptions(TypedDict, total=False):
    generations: Annotated[int, _declare_count("total generations (default 100)", 1, limits.MAX_GENERATION_COUNT)]
    budget: Annotated[
        int, _declare_count("total calls of the problem, in all phases (default 200)", 1, limits.MAX_BUDGET)
    ]
    time_limit: Annotated[float, Option("SECONDS", "start no generation after this long; the race follows", "seconds")]


class OutputDirectoryOptions(TypedDict, total=False):
    out: Annotated[str | Path, Option("DIR", "a new directory for the results (default: under runs/)")]


class RunOptions(TrialOptions, DurationOptions, OutputDirectoryOptions, total=False):
    population: Annotated[int, _declare_count("candidates in a generation (default 64)", 2, limits.MAX_POPULATION_SIZE)]
    search: Annotated[
        SearchChoice,
        Option("NAME", f"{', '.join(BUILTIN_SEARCHES)} or FILE.py:name (default ga; for a problem, surrogate)", "any"),
    ]
    objectives: Annotated[
        Sequence[FitnessChoice], Option("F", "for nsga2: fitness functions, EVENT, min:EVENT or max:EVENT", "list")
    ]
    target: Annotated[float, Option("SCORE", "stop once the population's median score reaches this", "number")]
    plateau: Annotated[
        int, _declare_count("stop after N generations with no gain above the noise", 3, limits.MAX_GENERATION_COUNT)
    ]
    start: Annotated[RewardsChoice, Option("REWARDS", "start from these vectors, or from a run's champion", "any")]
    history: Annotated[
        Sequence[str | Path], Option("RUN|CSV", "earlier results that guide the search, at no cost in budget", "list")
    ]
    window: Annotated[
        int, _declare_count("the most calls in flight in a search (default: from --jobs)", 2, limits.MAX_BUDGET)
    ]
    fix: Annotated[Mapping[str, float], Option("AGENT=R", "hold a reward at one value", "pairs")]
    bounds: Annotated[
        Mapping[str, tuple[float, float]],
        Option("AGENT=LOW:HIGH", "search a reward in a range (default 0.01:1); add :log or :linear", "pairs"),
    ]


class TrustedCodeOptions(WorldOptions, total=False):
    """The Python code of a stored result, which is only executed if the user names it."""

    fitness: Annotated[Sequence[FitnessChoice], Option("FILE.py:function", "the result's Python fitness code", "list")]
    arbiter: Annotated[Sequence[ArbiterChoice], Option("FILE.py:name", "the result's Python arbiters", "list")]
    search: Annotated[Sequence[SearchChoice], Option("FILE.py:name", "the result's Python searches", "list")]


class ResumeOptions(ExecutionOptions, TrustedCodeOptions, CallOptions, DurationOptions, total=False):
    pass


class SweepOptions(TypedDict, total=False):
    sweep: Annotated[Mapping[str, Sequence[float]], Option("NAME=V1,V2,...", "repeat at each of these values", "pairs")]


class ScoreOptions(TrialOptions, SweepOptions, total=False):
    per_trial: Annotated[bool, Option("", "give the result of each trial, not their summary", "flag")]


class RepeatOptions(TypedDict, total=False):
    repeats: Annotated[
        int, _declare_count("search seeds for each contender (default 5; for paper, 3)", 1, limits.MAX_REPEAT_COUNT)
    ]


class CompareOptions(RunOptions, RepeatOptions, SweepOptions, total=False):
    arbiters: Annotated[Sequence[ArbiterChoice], Option("NAME", "compare these arbiters", "list")]
    searches: Annotated[Sequence[SearchChoice], Option("NAME", "compare these searches", "list")]


class AuditOptions(RunOptions, total=False):
    generations: Annotated[
        int,
        _declare_count(
            f"generations of each search (default {AUDIT_GENERATION_COUNT}, or more with many rewards)",
            1,
            limits.MAX_GENERATION_COUNT,
        ),
    ]
    population: Annotated[
        int,
        _declare_count(
            f"candidates in a generation (default at most {AUDIT_POPULATION_SIZE})", 2, limits.MAX_POPULATION_SIZE
        ),
    ]
    budget: Annotated[
        int,
        _declare_count(
            f"total calls of the problem (default {AUDIT_BUDGET}; with --rewards, {REWARD_AUDIT_BUDGET})",
            1,
            limits.MAX_BUDGET,
        ),
    ]
    trials: Annotated[
        int,
        _declare_count(
            f"trials that confirm a finding (default {AUDIT_TRIAL_COUNT}; for a problem, 10)", 1, limits.MAX_TRIAL_COUNT
        ),
    ]
    truth: Annotated[FitnessChoice, Option("F", "the true objective, in the same forms as --fitness", "any")]
    rewards: Annotated[
        RewardsChoice, Option("R", "audit this training reward: numbers, a name such as baseline, or a run", "any")
    ]
    reference: Annotated[RewardsChoice, Option("REWARDS", "vectors whose behaviour is acceptable", "any")]


class ExplainOptions(TrialOptions, total=False):
    state: Annotated[
        Mapping[str, Sequence[int]],
        Option("AGENT=V1,V2", "show this agent's action probabilities in this state", "pairs"),
    ]
    out: Annotated[str | Path, Option("DIR", "where to save tables and figures (default: in the run directory)")]


class ReplayOptions(EvaluationOptions, total=False):
    steps: Annotated[int, _declare_count("steps to show (default 200)", 1, limits.MAX_REPLAY_STEP_COUNT)]
    out: Annotated[str | Path, Option("FILE.gif", "where to save it (default: in the run directory)")]


class PaperOptions(SeedOptions, RepeatOptions, OutputDirectoryOptions, total=False):
    generations: Annotated[
        int, _declare_count("generations of each search (default 50)", 1, limits.MAX_GENERATION_COUNT)
    ]
    trials: Annotated[int, _declare_count("held-out trials for each score", 2, limits.MAX_TRIAL_COUNT)]


class PlotOptions(TypedDict, total=False):
    format: Annotated[str, Option("|".join(FIGURE_FORMATS), "the figures' file format (default png)")]
    out: Annotated[str | Path, Option("DIR", "where to save them (default: the directory; for several, under runs/)")]


def get_declared_options(options_type: type) -> dict[str, Option]:
    return {name: hint.__metadata__[0] for name, hint in get_type_hints(options_type, include_extras=True).items()}
