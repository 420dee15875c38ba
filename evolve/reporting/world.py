"""The output of `settings`."""

from collections.abc import Mapping

from evolve.core.schema import Schema
from evolve.reporting.table import join_paragraphs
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


def format_problem(schema: Schema) -> str:
    ranges = {
        name: f"{limits.low:g} to {limits.high:g}, {limits.scale}" for name, limits in schema.default_ranges.items()
    }
    points = {} if isinstance(schema.default_points, str) else schema.default_points
    return join_paragraphs(
        [
            _format_list("Rewards, and their ranges", ranges),
            _format_list("Default points", {metric: f"{value:g}" for metric, value in points.items()}),
        ]
    )
