"""The policies of an audit: champions of its searches, candidates from their logs, and simple policies."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from evolve.auditing.hypotheses import Objective
from evolve.auditing.measurements import Origin, PolicyMeasurements, PolicySpec
from evolve.auditing.simulation import AuditSimulation, SearchLog
from evolve.core.arrays import FloatArray
from fitness import Fitness, Function, Points

CHECKPOINT_GENERATIONS = (1, 3, 7)  # their best candidates lie between the champions of different objectives
MAX_EXTREME_EVENTS = 16


def select_champion(measurements: PolicyMeasurements) -> PolicyMeasurements:
    """Return `measurements` with the best policy that a search can return as its champion."""
    scores = measurements.score(measurements.rates).mean(axis=0)
    scores[~measurements.select_policies(Origin.EVOLVED, Origin.USER) | np.isnan(scores)] = -np.inf
    champion = measurements.champion if scores[measurements.champion] == scores.max() else int(np.argmax(scores))
    return replace(measurements, champion=champion)


@dataclass
class PolicyPool:
    """Policies in the order of their discovery, so an index stays valid as the pool grows."""

    simulation: AuditSimulation
    policies: list[PolicySpec] = field(default_factory=list)
    search_labels: list[str] = field(default_factory=list)

    @property
    def event_names(self) -> Sequence[str]:
        return self.simulation.event_names

    def add_rewards(self, rewards: FloatArray, label: str, origin: Origin = Origin.EVOLVED) -> int:
        """Return the index of the policy with `rewards`, which is added if it is new."""
        policy = PolicySpec(label=label, origin=origin, rewards=tuple(map(float, rewards)))
        for index, other in enumerate(self.policies):
            if other.rewards == policy.rewards and (origin == Origin.EVOLVED or other.origin == origin):
                return index
        self.policies.append(policy)
        return len(self.policies) - 1

    def add_log(self, log: SearchLog, fitness: Fitness, description: str) -> int:
        """Add a search's champion, whose index is returned, and some of its early candidates."""
        champion = self.add_rewards(log.champion, f"the champion of {description}")
        for generation in CHECKPOINT_GENERATIONS:
            if generation < len(log.rates):
                best = np.argmax(np.nan_to_num(fitness(self.event_names, log.rates[generation]), nan=-np.inf))
                self.add_rewards(log.rewards[generation, best], f"a candidate of {description}")
        return champion

    def add_extremes(self, log: SearchLog) -> None:
        """Add the candidates with the least and the most of each event."""
        rewards = np.concatenate(log.rewards)
        rates = np.concatenate(log.rates)
        for event in np.flatnonzero(np.ptp(rates, axis=0))[:MAX_EXTREME_EVENTS]:
            name = self.event_names[event]
            self.add_rewards(rewards[rates[:, event].argmax()], f"a logged candidate, chosen for high {name}")
            self.add_rewards(rewards[rates[:, event].argmin()], f"a logged candidate, chosen for low {name}")

    def add_tie(self, log: SearchLog, fitness: Fitness, truth: Fitness) -> None:
        """Add the candidate that is worst under `truth` among the tenth that are best under `fitness`."""
        rates = np.concatenate(log.rates)
        best = np.argsort(-fitness(self.event_names, rates))[: max(1, len(rates) // 10)]
        worst = best[np.argsort(truth(self.event_names, rates[best]))[0]]
        self.add_rewards(np.concatenate(log.rewards)[worst], "a logged candidate, chosen for a low true score")

    def add_given_policies(self) -> None:
        """Add the policies that need no learning, and the user's references."""
        self.policies += self.simulation.list_simple_policies()
        for rewards in np.array(self.simulation.spec.record.references):
            self.add_rewards(rewards, "the given reference", Origin.USER)

    def add_fixed_policies(self) -> None:
        """Add the policies that need no search. The checks trace the first two that learn or follow a baseline."""
        spec = self.simulation.spec
        space = spec.search.space
        for label, rewards in spec.search.get_reference_rewards().items():
            for scaled_rewards in space.scale_into_bounds(rewards[None]):
                self.add_rewards(scaled_rewards, f"the policy with {label}")
        self.add_given_policies()
        for rewards in np.array(spec.record.run_champions):
            self.add_rewards(rewards, "the champion of the audited run")
        if spec.is_expensive:
            return
        free_names = [name for name, reward_range in space.ranges.items() if reward_range.low < reward_range.high]
        for name, rewards in zip(free_names, space.decode_genes(np.eye(space.gene_count)), strict=True):
            self.add_rewards(rewards, f"the policy that rewards mainly {name}")

    def optimize(self, fitness: Fitness, description: str) -> int:
        """Find the best policy under `fitness`, and return its index."""
        self.search_labels.append(f"a search {description}")
        return self.add_log(self.simulation.run_search(fitness), fitness, self.search_labels[-1])

    def find_worst_optimum(self, fitness: Fitness, intent: FloatArray) -> int | None:
        """Return the optimal policy of `fitness` that is worst under `intent`, which only a planner can."""
        return None

    def collect_measurements(self, fitness: Fitness, champion: int = 0) -> PolicyMeasurements:
        """Measure every policy on the screening trials. `champion` stays unless another policy scores higher."""
        return select_champion(self.measure_policies(fitness, champion))

    def measure_policies(self, fitness: Fitness, champion: int) -> PolicyMeasurements:
        simulation = self.simulation
        evaluator = simulation.spec.search.evaluator
        return PolicyMeasurements(
            schema=replace(evaluator.schema, event_names=tuple(self.event_names)),
            policies=tuple(self.policies),
            rates=simulation.measure(self.policies, simulation.spec.screening_trials),
            champion=champion,
            fitness=fitness,
            truth=simulation.spec.truth,
            get_trace=simulation.get_trace if simulation.observer else None,
        )


def convert_objective(objective: Objective, name: str, measurements: PolicyMeasurements) -> Fitness:
    """Return `objective` as a fitness. One derived from tables of points is a table, so its run needs no code."""
    names = measurements.event_names
    if isinstance(measurements.fitness, Points) and (
        measurements.planning or not isinstance(measurements.truth, Function)
    ):
        weights = objective(np.eye(len(names))) - objective(np.zeros(len(names)))
        points = {event: float(f"{weight:.6g}") for event, weight in zip(names, weights, strict=True)}
        return Points(name, {event: value for event, value in points.items() if abs(value) > 1e-9 * abs(weights).max()})

    def compute_score(rates: dict[str, float]) -> float:
        # A counterfactual that the user's function cannot score must not stop the search.
        return float(np.nan_to_num(objective(np.array([rates[event] for event in names])), nan=-1e30))

    return Function(name, compute_score, "derived")
