"""An `Evaluator` with a closed form, for testing the experiment layer without a simulator."""

from dataclasses import asdict, dataclass

import numpy as np

from evolve.core.defaults import RunDefaults
from evolve.core.outcome import Outcome
from evolve.core.ranges import Range
from evolve.core.schema import Schema
from evolve.evaluation.evaluator import Baseline, TrialEvaluator
from evolve.evaluation.executor import Executor
from evolve.evaluation.spec import EvaluationSpec
from evolve.experiment.runner import RunContext, complete_run
from evolve.experiment.spec import RunSpec
from evolve.search import load_search
from evolve.search.space import SearchSpace
from evolve.storage.records import WorldRecord
from evolve.storage.run import create_run
from fitness import Points

OPTIMUM = (0.05, 0.4)
BASELINE_REWARDS = (0.01, 0.01)
POINTS = {"distance": -1, "noise": 1}
SCHEMA = Schema(name="quadratic", reward_names=("x", "y"), event_names=("distance", "noise"), default_points=POINTS)


def compute_distance(rewards, optimum=OPTIMUM):
    """Return the squared distance from `optimum` on a log scale. Its negative is the true score."""
    return (np.log(np.divide(rewards, optimum)) ** 2).sum(axis=-1)


@dataclass(frozen=True)
class QuadraticTrial:
    optimum: tuple[float, float]
    seed: int

    def prepare(self):
        pass

    def evaluate(self, rewards):
        noise = np.full(len(rewards), np.random.default_rng(self.seed).standard_normal())
        rates = np.column_stack([compute_distance(rewards, self.optimum), noise])
        return Outcome(rates=rates, shares=np.zeros_like(rewards), event_names=SCHEMA.event_names)


@dataclass(frozen=True)
class QuadraticEvaluator(TrialEvaluator):
    """Measures the distance from `optimum`, and standard normal noise that a trial's candidates share."""

    optimum: tuple[float, float] = OPTIMUM

    name = "analytic"
    schema = SCHEMA
    run_defaults = RunDefaults(search="ga", generations=20, population=16, trials=30)
    batch_size = 4
    prefers_processes = False

    @property
    def baseline(self):
        return Baseline(name="corner", evaluator=self, rewards=np.array([BASELINE_REWARDS]), is_random=False)

    def create_trial(self, seed):
        return QuadraticTrial(optimum=self.optimum, seed=seed)

    def get_record_fields(self):
        world = WorldRecord(
            name=SCHEMA.name,
            source=SCHEMA.name,
            sha256=None,
            version=1,
            agents=list(SCHEMA.reward_names),
            events=list(SCHEMA.event_names),
            episodic=False,
        )
        return {"packages": {}, "world": world, "arbiter": self.name, "settings": {}, "learning": {}}


def create_analytic_spec(optimum=OPTIMUM, points=POINTS):
    evaluator = QuadraticEvaluator(optimum)
    return RunSpec.create(
        asdict(evaluator.run_defaults) | {"starts": []},
        EvaluationSpec(evaluator=evaluator, fitness=Points("default", points), seed=1),
        load_search(evaluator.run_defaults.search),
        SearchSpace(dict.fromkeys(SCHEMA.reward_names, Range(0.01, 1.0))),
    )


def execute_spec(directory, spec, job_count=1, callback=None):
    """Create and complete a run in `directory`."""
    directory.mkdir(exist_ok=True)
    context = RunContext(executor=Executor(job_count), callback=callback)
    return complete_run(create_run(directory, spec.record), spec, context)
