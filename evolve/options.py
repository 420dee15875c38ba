"""Every option, declared once: the API's keywords, the command line's flags and a config file's keys."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, TypedDict, get_type_hints

from sim.settings import Setting

MAX_POPULATION, MAX_GENERATIONS, MAX_TRIALS, MAX_SEED = 100_000, 1_000_000, 100_000, 2**63 - 1
ARBITER_NAMES = "w-learning, top-q, negotiated, greatest-mass, w-learning-online, single-q, monolithic, random"
SEARCH_NAMES = ("ga", "cma", "random", "nsga2")
FORMATS = ("png", "svg", "pdf")

Name = str | Path
WorldChoice = Any
"""A name, a file, or a `sim.World`."""
FitnessChoice = Any
"""A name, a file, `FILE.py:function`, a mapping of points, a Python function, or a `fitness.Fitness`."""
RewardsChoice = Any
"""Numbers, a mapping, rows of numbers, a data frame, a `Run`, or text as on the command line."""


@dataclass(frozen=True)
class Option:
    """`kind` is a number's range, or: text; a list of texts; NAME=VALUE pairs; a flag; anything."""

    metavar: str
    help: str
    kind: Setting | Literal["text", "list", "pairs", "flag", "any"] = "text"
    flag: str = ""  # if it is not the option's own name


class MachineOptions(TypedDict, total=False):
    """Where the work is done. These never change a result."""

    jobs: Annotated[int, Option("J", "threads; -1 (default) is all cores, -2 all but one", Setting(1, -4096, 4096))]
    scheduler: Annotated[str, Option("tcp://HOST:PORT", "simulate on this Dask cluster")]
    quiet: Annotated[bool, Option("", "show no progress", "flag")]


class WorldOptions(TypedDict, total=False):
    world: Annotated[WorldChoice, Option("WORLD", "house (default), ant, vacuum, FILE.py or gym:ID", "any")]


class SeededOptions(MachineOptions, total=False):
    seed: Annotated[int, Option("S", "fixes every random draw (default: drawn, and recorded)", Setting(0, 0, MAX_SEED))]
    settings: Annotated[
        Mapping[str, float],
        Option("NAME=VALUE", "change settings: house.size=12 learning.gamma=0.7 points.fire_large=-1", "pairs", "set"),
    ]


class SetupOptions(SeededOptions, WorldOptions, total=False):
    """What is simulated, and how it is judged."""

    fitness: Annotated[
        FitnessChoice, Option("F", "revised, original, FILE.toml or FILE.py:function (default: the world's)", "any")
    ]
    arbiter: Annotated[str, Option("NAME", f"{ARBITER_NAMES}, or a baseline such as hierarchy")]
    config: Annotated[Name, Option("FILE.toml", "read options and settings from a file; the command line wins")]


class TrialOptions(SetupOptions, total=False):
    trials: Annotated[int, Option("N", "fresh trials behind each published score", Setting(1, 1, MAX_TRIALS))]


class LengthOptions(TypedDict, total=False):
    generations: Annotated[int, Option("N", "generations in all (default 100)", Setting(1, 1, MAX_GENERATIONS))]
    time_limit: Annotated[
        float, Option("SECONDS", "start no generation after this long, and go on to the final race", Setting(0.0, 0))
    ]


class RunOptions(TrialOptions, LengthOptions, total=False):
    population: Annotated[int, Option("N", "candidates in a generation (default 64)", Setting(2, 2, MAX_POPULATION))]
    search: Annotated[str, Option("NAME", f"{', '.join(SEARCH_NAMES)} (default ga)")]
    objectives: Annotated[
        Sequence[FitnessChoice], Option("F", "for nsga2: fitness functions, EVENT, min:EVENT or max:EVENT", "list")
    ]
    start: Annotated[RewardsChoice, Option("REWARDS", "start from these vectors, or from a run's champion", "any")]
    fix: Annotated[Mapping[str, float], Option("AGENT=R", "hold a reward at one value", "pairs")]
    bounds: Annotated[
        Mapping[str, tuple[float, float]],
        Option("AGENT=LOW:HIGH", "search a reward in a range (default 0.01:1)", "pairs"),
    ]
    out: Annotated[Name, Option("DIR", "a new folder for the results (default: under runs/)")]


class ResumeOptions(MachineOptions, WorldOptions, LengthOptions, total=False):
    fitness: Annotated[Sequence[FitnessChoice], Option("FILE.py:function", "the run's own Python fitness code", "list")]


Sweep = Annotated[Mapping[str, Sequence[float]], Option("NAME=V1,V2,...", "repeat at each of these values", "pairs")]


class ScoreOptions(TrialOptions, total=False):
    sweep: Sweep


class RepeatOptions(TypedDict, total=False):
    repeats: Annotated[
        int, Option("N", "search seeds for each contender (default 5; for paper, 3)", Setting(1, 1, 1000))
    ]


class CompareOptions(RunOptions, RepeatOptions, total=False):
    arbiters: Annotated[Sequence[str], Option("NAME", "compare these arbiters", "list")]
    searches: Annotated[Sequence[str], Option("NAME", "compare these searches", "list")]
    sweep: Sweep


class ExplainOptions(TrialOptions, total=False):
    state: Annotated[
        Mapping[str, Sequence[int]],
        Option("AGENT=V1,V2", "show this agent's action probabilities in this state", "pairs"),
    ]
    out: Annotated[Name, Option("DIR", "where to save tables and figures (default: in the run's folder)")]


class ReplayOptions(SetupOptions, total=False):
    steps: Annotated[int, Option("N", "steps to show (default 200)", Setting(1, 1, 2000))]
    out: Annotated[Name, Option("FILE.gif", "where to save it (default: in the run's folder)")]


class ReportOptions(WorldOptions, total=False):
    fitness: Annotated[Sequence[FitnessChoice], Option("FILE.py:function", "Python fitness code to use", "list")]


class PaperOptions(SeededOptions, RepeatOptions, total=False):
    generations: Annotated[int, Option("N", "generations of each search (default 50)", Setting(1, 1, MAX_GENERATIONS))]
    trials: Annotated[int, Option("N", "fresh trials behind each score", Setting(2, 2, MAX_TRIALS))]
    out: Annotated[Name, Option("DIR", "a new folder for the results (default: under runs/)")]


class PlotOptions(TypedDict, total=False):
    format: Annotated[str, Option("|".join(FORMATS), "the figures' file format (default png)")]
    out: Annotated[Name, Option("DIR", "where to save them (default: the run's folder; for several, under runs/)")]


def declared(options: type) -> dict[str, Option]:
    return {name: hint.__metadata__[0] for name, hint in get_type_hints(options, include_extras=True).items()}
