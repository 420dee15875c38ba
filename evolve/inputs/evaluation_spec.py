"""From options, and optionally a stored run, to an evaluator and a fitness function."""

import logging
import secrets
from collections.abc import Mapping
from typing import Any

from evolve.core.schema import Schema
from evolve.evaluation.evaluator import Evaluator
from evolve.evaluation.simulator import SimulatorEvaluator, create_arbiter_record
from evolve.evaluation.spec import EvaluationSpec
from evolve.inputs.config import parse_number, refuse_problem_options
from evolve.inputs.fitness import load_fitness, override_points, restore_fitness
from evolve.inputs.trusted_code import restore_world
from evolve.inputs.user_components import describe_version_change, list_choices, restore_arbiter
from evolve.options import EvaluationOptions, SeedOptions
from evolve.storage.records import ProblemRecord, RunRecord, WorldRecord
from fitness import Fitness, Points
from sim.arbiters import load_arbiter, resolve_arbiter
from sim.engine.simulator import Simulator
from sim.support.errors import InputError
from sim.support.validation import require_known
from sim.worlds import load_world, resolve_world
lazy from evolve.inputs.problem import load_problem, restore_problem

logger = logging.getLogger(__name__)

MAX_DRAWN_SEED = 10**9


def _select_section(settings: Mapping[str, Any], section: str) -> dict[str, Any]:
    """Return the settings named `section.NAME`, by NAME."""
    prefix = f"{section}."
    return {key.removeprefix(prefix): parse_number(value) for key, value in settings.items() if key.startswith(prefix)}


def _warn_if_arbiter_changed(stored: RunRecord, simulator: Simulator) -> None:
    current_code = create_arbiter_record(simulator)
    if difference := describe_version_change(stored, simulator.arbiter.version):
        logger.warning("%s.", difference)
    elif stored.arbiter_code and current_code and stored.arbiter_code.sha256 != current_code.sha256:
        logger.warning("arbiter %s has changed since the run.", stored.arbiter)


def _create_simulator_evaluator(options: EvaluationOptions, stored: RunRecord | None) -> SimulatorEvaluator:
    refuse_problem_options(options)
    if stored:
        assert isinstance(stored.world, WorldRecord)
        reference = restore_world(stored.world, options.get("world"), must_match=False)
    else:
        reference = resolve_world(options.get("world", "house"))
    world = load_world(reference)

    stored = stored if stored and stored.world.name == world.name else None
    arbiter_references = [resolve_arbiter(choice) for choice in list_choices(options, "arbiter", "arbiters")]
    if not arbiter_references:
        arbiter_references = [restore_arbiter(stored, (), world) if stored else world.arbiter]
    arbiters = [load_arbiter(arbiter_reference, world) for arbiter_reference in arbiter_references]

    settings = options.get("settings", {})
    learning_names = dict.fromkeys(name for arbiter in arbiters for name in arbiter.learning_settings)
    sections = {world.name: world.settings, "learning": learning_names, "points": world.events}
    require_known("setting", settings, [f"{section}.{name}" for section, names in sections.items() for name in names])
    world_settings = _select_section(settings, world.name)
    learning = _select_section(settings, "learning")
    if stored:
        stored_settings = {name: value for name, value in stored.settings.items() if name in world.settings}
        world_settings = stored_settings | world_settings
        learning = stored.learning | learning
    own_learning = {name: value for name, value in learning.items() if name in arbiters[0].learning_settings}
    simulator = Simulator.create(reference, arbiter_references[0], world_settings, own_learning)
    simulator = simulator.with_learning(learning)  # the other values apply under the other arbiters
    if stored and stored.arbiter == simulator.arbiter_name:
        _warn_if_arbiter_changed(stored, simulator)
    return SimulatorEvaluator(simulator)


def _create_problem_evaluator(options: EvaluationOptions, stored: RunRecord | None) -> Evaluator:
    for name in sorted({"world", "arbiter"} & options.keys()):
        raise InputError(f"{name} cannot be combined with a problem, which has its own training code")
    for name in options.get("settings", {}):
        if not name.startswith("points."):
            raise InputError(f"setting {name!r} needs a world: a problem has only the settings points.METRIC")
    if stored and isinstance(stored.world, ProblemRecord):
        evaluator = restore_problem(stored.world, options.get("problem"))
    else:
        evaluator = load_problem(options["problem"])
    return evaluator.with_timeout(options.get("timeout", evaluator.record.timeout))


def require_simulator(evaluator: Evaluator, feature: str) -> SimulatorEvaluator:
    if not isinstance(evaluator, SimulatorEvaluator):
        raise InputError(f"{feature} needs a world, and a problem has none")
    return evaluator


def select_fitness(options: EvaluationOptions, schema: Schema, stored: RunRecord | None) -> Fitness:
    """Return the fitness that the options name, or else the stored run's or the default, with any changed points."""
    fitness = load_fitness(options.get("fitness", "default"), schema)
    if stored and stored.world.schema.name == schema.name:
        names_stored_code = stored.fitness.sha256 and fitness.name == stored.fitness.name
        if "fitness" not in options or names_stored_code:
            fitness = restore_fitness(stored.fitness, [fitness], warn_if_edited=True)
    points = _select_section(options.get("settings", {}), "points")
    if not points:
        return fitness
    points = {event: points[event] for event in schema.event_names if event in points} | points
    changes = ", ".join(f"{event}={value}" for event, value in points.items())
    return override_points(fitness, f"{fitness.name} ({changes})", points, schema)


def select_seed(options: SeedOptions) -> int:
    return options["seed"] if "seed" in options else secrets.randbelow(MAX_DRAWN_SEED)


def create_evaluation_spec(options: EvaluationOptions, stored: RunRecord | None = None) -> EvaluationSpec:
    """What `options` omit comes from the `stored` run, or else from the world's defaults."""
    is_problem = "problem" in options or (stored is not None and isinstance(stored.world, ProblemRecord))
    evaluator = (_create_problem_evaluator if is_problem else _create_simulator_evaluator)(options, stored)
    fitness = select_fitness(options, evaluator.schema, stored)
    if is_problem and isinstance(fitness, Points) and not fitness.points:
        raise InputError("the problem has no points: give it points={METRIC: WEIGHT}, or name a --fitness")
    is_stored_fitness = stored is not None and stored.fitness.name == fitness.name
    failure_score: Any = options.get("failure_score", stored.failure_score if stored and is_stored_fitness else None)
    return EvaluationSpec(evaluator=evaluator, fitness=fitness, seed=select_seed(options), failure_score=failure_score)
