"""Pairing a stored record with the Python code that the user has named for it. A record never selects code."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, cast

from evolve.evaluation.evaluator import Evaluator
from evolve.evaluation.problem import ProblemEvaluator
from evolve.evaluation.simulator import SimulatorEvaluator, create_world_record, create_world_schema
from evolve.experiment.spec import RunSpec
from evolve.inputs.fitness import load_fitness
from evolve.inputs.user_components import describe_version_change, list_code_choices, restore_arbiter
from evolve.options import FitnessChoice, WorldChoice
from evolve.search.base import Search
from evolve.search.user_search import CheckedSearch, load_user_search
from evolve.storage.records import (
    FitnessRecord,
    ProblemRecord,
    RunRecord,
    SubjectRecord,
    WorldRecord,
    create_fitness_record,
)
from fitness import Fitness
from sim.arbiters import ArbiterReference, load_arbiter, resolve_arbiter
from sim.engine.simulator import Simulator
from sim.support.errors import CodeRequiredError, InputError
from sim.worlds import WorldReference, load_world, resolve_world
lazy from evolve.inputs.problem import restore_problem

logger = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class TrustedCode:
    """The code with which stored records can be executed again."""

    source: WorldReference | ProblemEvaluator
    fitnesses: Sequence[Fitness] = ()
    arbiters: Sequence[ArbiterReference] = ()
    searches: Sequence[type[Search]] = ()

    def require_stored_components(self, records: Sequence[RunRecord]) -> None:
        """Raise InputError for a named arbiter or search that none of `records` used, since it would be ignored."""
        named = {("search", search_class.__name__) for search_class in self.searches}
        if self.arbiters and not isinstance(self.source, ProblemEvaluator):
            world = load_world(self.source)
            named |= {("arbiter", load_arbiter(reference, world).name) for reference in self.arbiters}
        for kind, name in sorted(named):
            if all(getattr(record, kind) != name for record in records):
                raise InputError(f"{kind} {name} is not this run's: to change it, begin a new run with --start")

    def require_stored_fitnesses(self, stored: Sequence[FitnessRecord]) -> None:
        """Raise `InputError` if the user has named a fitness function that the stored result does not have."""
        for fitness in self.fitnesses:
            if not any(record.points == create_fitness_record(fitness).points for record in stored):
                raise InputError(
                    f"fitness {fitness.name} is not this run's: to change it, begin a new run with --start"
                )

    def restore_evaluator(self, record: RunRecord) -> Evaluator:
        """Raise CodeRequiredError if the run's arbiter was not named, or has another behaviour version."""
        if not isinstance(self.source, ProblemEvaluator):
            world = load_world(self.source)
            arbiter = restore_arbiter(record, self.arbiters, world)
            if difference := describe_version_change(record, load_arbiter(arbiter, world).version):
                raise CodeRequiredError(
                    f"{difference}, so its results would not match the stored ones: begin a new run with --start"
                )
            return SimulatorEvaluator(Simulator.create(self.source, arbiter, record.settings, record.learning))
        if not isinstance(record.world, ProblemRecord):
            raise InputError(f"a run in world {record.world.source} cannot be combined with a problem")
        return self.source.with_timeout(record.world.timeout)


def restore_world(stored: WorldRecord, choice: WorldChoice | None, must_match: bool) -> WorldReference:
    """Return the stored world, or `choice` in its place.

    A world that differs from the stored one is an error if `must_match`, and a warning otherwise. Under `must_match`
    a different hash alone is accepted, because the caller goes on to verify the behaviour.

    Raises:
        CodeRequiredError: If the stored world is Python code and `choice` is None.
    """
    if stored.sha256 and choice is None:
        raise CodeRequiredError.create("world", stored.source)
    reference = stored.source if choice is None else resolve_world(choice)
    current = create_world_record(reference)
    has_same_names = (current.name, current.agents, current.events) == (stored.name, stored.agents, stored.events)
    if current.version != stored.version:
        difference = f"world {current.source} has behaviour version {current.version}, and the run had {stored.version}"
    elif not has_same_names or (current.sha256 != stored.sha256 and not must_match):
        difference = f"world {current.source} has changed since the run"
    else:
        return reference
    if must_match:
        raise InputError(
            f"{difference}, so its results would not match the stored ones: restore it, or start a new run"
        )
    logger.warning("%s.", difference)
    return reference


def load_trusted_code(
    stored: SubjectRecord, options: Mapping[str, Any], fitness_choices: Sequence[FitnessChoice], must_match: bool
) -> TrustedCode:
    source: WorldReference | ProblemEvaluator
    if isinstance(stored, ProblemRecord):
        source = restore_problem(stored, options.get("problem"))
        schema = source.schema
    else:
        source = restore_world(stored, options.get("world"), must_match)
        schema = create_world_schema(load_world(source))
    return TrustedCode(
        source=source,
        fitnesses=[load_fitness(choice, schema) for choice in fitness_choices],
        arbiters=[resolve_arbiter(choice) for choice in list_code_choices(options, "arbiter", "arbiters")],
        searches=[load_user_search(choice) for choice in list_code_choices(options, "search", "searches")],
    )


def collect_code(searches: Sequence[RunSpec], fitnesses: Sequence[Fitness]) -> TrustedCode:
    """Return the code of `searches`, which share their world or problem, and were created from the user's options."""
    evaluators = [spec.evaluator for spec in searches]
    simulators = [evaluator.simulator for evaluator in evaluators if isinstance(evaluator, SimulatorEvaluator)]
    return TrustedCode(
        source=simulators[0].world_reference if simulators else cast(ProblemEvaluator, evaluators[0]),
        fitnesses=fitnesses,
        arbiters=[simulator.arbiter_reference for simulator in simulators],
        searches=[spec.search_class for spec in searches if issubclass(spec.search_class, CheckedSearch)],
    )
