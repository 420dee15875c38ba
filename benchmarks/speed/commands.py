"""The time and peak memory of whole commands."""

from collections.abc import Sequence

from benchmarks.speed.inputs import write_input_files
from benchmarks.timing import (
    ResourceUsage,
    Rows,
    measure_command,
    run_command,
)

COMMAND_HEADER = ("python -m evolve ...", "seconds", "MB")
CORE_LINES = (
    "--help",
    "--generations 1",
    "--generations 100",
    "--generations 10 --set house.size=40",
    "--world ant",
    "--world vacuum",
    "score --rewards 1.csv --trials 10",
    *(f"{command} run" for command in ("resume", "plot", "report", "explain", "replay")),
)
FEATURE_LINES = (
    "--world gardener.py --generations 10",
    "--world rings.py --generations 3 --trials 10",
    "--world taxi.py --generations 3 --trials 10",
    "--arbiter regret.py --generations 10",
    "--search climb.py --generations 10",
    "--plateau 10",
    "--problem problem32.py --budget 200",
    "audit --world gardener.py",
    "audit original",
)
STUDY_LINES = ("paper", "compare original revised")

# A command template and its size N. Each is timed at N and at 10 N.
SCALED_LINES = {
    "--population 8 --trials 10 --generations {}": 50,
    "--generations 1 --trials 10 --population {}": 500,
    "score --trials 2 --rewards {}.csv": 500,
    "score --rewards 1.csv --trials {}": 50,
    "--problem problem4.py --budget {}": 100,
}


def _format_usage(label: str, usage: ResourceUsage) -> Sequence[str]:
    return label, f"{usage.seconds:.2f}", f"{usage.peak_megabytes:.0f}"


def _measure_seeded_lines(lines: Sequence[str]) -> Rows:
    """The median leaves out a first run that has to compile."""
    yield COMMAND_HEADER
    write_input_files()
    for line in lines:
        yield _format_usage(line, measure_command(f"{line} --seed 1"))


def measure_commands() -> Rows:
    yield COMMAND_HEADER
    write_input_files()
    run_command("--generations 100 --out run")
    for line in ("--population 0", "--arbiter nobody"):
        yield _format_usage(line, measure_command(line, expected_exit_code=2))
    yield _format_usage("--generations 1, empty cache", measure_command("--generations 1", use_empty_cache=True))
    for line in CORE_LINES:
        yield _format_usage(line, measure_command(line))


def measure_features() -> Rows:
    return _measure_seeded_lines(FEATURE_LINES)


def measure_studies() -> Rows:
    return _measure_seeded_lines(STUDY_LINES)


def measure_scaling() -> Rows:
    yield "python -m evolve ...", "N", "seconds", "seconds at 10 N", "ratio", "MB at 10 N"
    write_input_files()
    for line, size in SCALED_LINES.items():
        small, large = (measure_command(f"{line.format(factor * size)} --seed 1") for factor in (1, 10))
        figures = (f"{value:.1f}" for value in (small.seconds, large.seconds, large.seconds / small.seconds))
        yield line.format("N"), str(size), *figures, f"{large.peak_megabytes:.0f}"
