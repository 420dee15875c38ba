"""Whether a problem is still the one whose calls a directory stores."""

from pathlib import Path

from msgspec.structs import replace

from evolve.evaluation.problem import ProblemEvaluator
from evolve.inputs.trusted_code import TrustedCode
from evolve.storage.call_journal import read_calls
from evolve.storage.identity import RECORD_FILES, ExperimentRecord, map_fitnesses, map_runs
from evolve.storage.records import (
    FitnessRecord,
    ProblemRecord,
    RunRecord,
    create_fitness_record,
    load_record,
    save_record,
)
from evolve.storage.run import RUN_FILE
lazy from evolve.calls.opening import has_results, require_same_code
lazy from evolve.calls.project_version import CodeChangeError


def require_same_problem(evaluator: object, stored: RunRecord, directory: Path) -> None:
    """Raise CodeChangeError unless new calls of a problem can join those in `directory`."""
    if not isinstance(evaluator, ProblemEvaluator) or not isinstance(stored.world, ProblemRecord):
        return
    world, current = stored.world, evaluator.record
    differences = {
        "rewards": current.agents != world.agents or (world.ranges and current.ranges != world.ranges),
        "baseline": current.baseline != world.baseline,
        "points": stored.fitness.name == "default" and stored.fitness.points == world.points != current.points,
    }
    for name, is_different in differences.items():
        if is_different:
            raise CodeChangeError(f"`{name}` in {evaluator.program.display_path}")
    require_same_code(evaluator.program, directory, world.sha256)


def adopt_corrections[T: ExperimentRecord](record: T, directory: Path, code: TrustedCode) -> T:
    """Store the present code and points in the record of the locked `directory`, if no call has had a score yet."""
    evaluator = code.source
    if not isinstance(evaluator, ProblemEvaluator) or has_results(directory):
        return record
    returned_names = {name for call in read_calls(directory) for name in call.metrics}
    named_fitnesses = list(map(create_fitness_record, code.fitnesses))

    def correct_fitness(fitness: FitnessRecord) -> FitnessRecord:
        is_misspelt = fitness.points is not None and not returned_names >= fitness.points.keys()
        if is_misspelt and (matches := [named for named in named_fitnesses if named.name == fitness.name]):
            return matches[0]
        if is_misspelt and len(named_fitnesses) == 1 and isinstance(record, RunRecord) and not record.objectives:
            return named_fitnesses[0]
        return replace(fitness, points=evaluator.record.points) if fitness.name == "default" else fitness

    def correct_run(run: RunRecord) -> RunRecord:
        assert isinstance(run.world, ProblemRecord)
        current = evaluator.record
        if current.agents != run.world.agents:
            return run
        return replace(run, world=replace(run.world, points=current.points, baseline=current.baseline))

    def correct_record[U: ExperimentRecord](stored: U, stored_path: Path) -> U:
        corrected = map_fitnesses(map_runs(stored, correct_run), correct_fitness)
        save_record(stored_path, corrected)
        return corrected

    for run_path in directory.glob(f"*/*/{RUN_FILE}"):
        if run_path.parts[-3] != "calls":
            correct_record(load_record(run_path, RunRecord), run_path)
    return correct_record(record, directory / RECORD_FILES[type(record)])
