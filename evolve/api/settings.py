"""Listing what a world declares."""

from typing import Unpack

from evolve.evaluation.simulator import create_world_schema
from evolve.inputs.config import resolve_options
from evolve.inputs.fitness import load_fitness
from evolve.options import SettingsOptions
from evolve.reporting.world import format_problem, format_world
from evolve.storage.records import create_fitness_record
from sim.arbiters import resolve_arbiter
from sim.engine.simulator import Simulator
lazy from evolve.inputs.problem import load_problem


def describe_world(**raw_options: Unpack[SettingsOptions]) -> str:
    options = resolve_options(SettingsOptions, raw_options)
    if "problem" in options:
        return format_problem(load_problem(options["problem"]).record)
    arbiter = resolve_arbiter(options["arbiter"]) if "arbiter" in options else None
    simulator = Simulator.create(options.get("world", "house"), arbiter)
    default_fitness = load_fitness("default", create_world_schema(simulator.world))
    return format_world(simulator, create_fitness_record(default_fitness).points or {})
