"""The output of `settings`."""

from collections.abc import Mapping

from evolve.core.ranges import Categorical, Integer, Range, format_value
from evolve.reporting.table import join_paragraphs
from evolve.storage.records import ProblemRecord
from sim.arbiters import get_arbiters
from sim.engine.simulator import Simulator


def _format_list(title: str, descriptions: Mapping[str, str]) -> str:
    if not descriptions:
        return ""
    width = max(map(len, descriptions))
    return "\n".join([title, *(f"  {name:{width}}  {text}".rstrip() for name, text in descriptions.items())])


def format_world(simulator: Simulator, default_points: Mapping[str, float]) -> str:
    world = simulator.world
    agents = {name: ", ".join(agent.sees) for name, agent in world.agents.items()}
    column_names = world.source_environment.encoder.layout.column_names if world.source_environment else ()
    columns = {str(index): name for index, name in enumerate(column_names)}
    events = {event: f"{default_points.get(event, 0):g}" for event in world.events}
    arbiters = {name: arbiter.summary for name, arbiter in get_arbiters(world).items()}
    arbiters[simulator.arbiter_name] = simulator.arbiter.summary
    settings = {f"{world.name}.{name}={value}": world.settings[name].help for name, value in simulator.settings.items()}
    declared = simulator.arbiter.learning_settings
    settings |= {f"learning.{name}={value}": declared[name].help for name, value in simulator.learning.items()}
    return join_paragraphs(
        [
            _format_list("Agents, and what they see", agents),
            _format_list("Columns of the observation, for gym:ID@COLUMNS", columns),
            _format_list("Events, and their default points", events),
            _format_list(f"Arbiters (default {world.arbiter})", arbiters),
            _format_list("Settings for --set, with their defaults", settings),
        ]
    )


def _describe_range(reward_range: Range) -> str:
    if isinstance(reward_range, Categorical):
        return f"one of {', '.join(map(format_value, reward_range.choices))}"
    kind = "whole numbers, " if isinstance(reward_range, Integer) else ""
    return f"{reward_range.low:g} to {reward_range.high:g}, {kind}{reward_range.scale}"


def format_problem(problem: ProblemRecord) -> str:
    ranges = {name: _describe_range(reward_range) for name, reward_range in problem.schema.default_ranges.items()}
    return join_paragraphs(
        [
            _format_list("Rewards, and their ranges", ranges),
            _format_list("Default points", {metric: f"{value:g}" for metric, value in problem.points.items()}),
            _format_list(
                "Baseline", dict(zip(problem.agents, map(format_value, problem.baseline or ()), strict=False))
            ),
            _format_list("Terms, and the metrics of their totals", problem.terms),
        ]
    )
