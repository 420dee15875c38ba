"""The scores and claims of Humphrys (1996), measured in our house. No other module of `evolve` knows the house."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice

import numpy as np

from evolve.analysis.dithering import TRACE_STEP_COUNT, estimate_step_back_fraction
from evolve.analysis.value_tables import create_action_table
from evolve.core.arrays import FloatArray
from evolve.core.seeds import SeedStream, derive_seed
from evolve.core.statistics import Estimate, estimate_mean, estimate_paired_difference
from evolve.evaluation.batches import BatchEvaluator
from evolve.evaluation.evaluator import NO_REWARDS
from evolve.evaluation.simulator import SimulatorEvaluator
from evolve.storage.comparison import Comparison
from fitness import ORIGINAL, REVISED, Fitness
from sim import UNSEEN
from sim.engine.policy import Policy
from sim.engine.tracing import trace_steps

MAX_TRIAL_COUNT = 100
TRACE_TRIAL_COUNT = 8
TABLE_TRIAL_COUNT = 60
ONLINE_TRIAL_COUNT = 30
MONOLITHIC_TRIAL_COUNTS = {300_000: 20, 1_000_000: 10, 10_000_000: 6}  # by training steps
NEGLIGIBLE_REWARD = 1e-6

# Values of the house's senses and actions.
EAST, SOUTH, WEST = 2, 4, 6
BEHIND_A_WALL = 1
UNIDENTIFIED = 0


@dataclass(frozen=True, kw_only=True)
class Claim:
    """One claim of the paper. `evidence_template` is a format string over `measurements`."""

    statement: str
    holds: bool
    evidence_template: str
    measurements: Mapping[str, object]


@dataclass(frozen=True, kw_only=True)
class PaperScore:
    label: str
    measured: Estimate
    published: float | None = None


@dataclass(frozen=True, kw_only=True)
class PaperStudy:
    """Measures the paper's results, given a finished comparison of `original` and `revised`."""

    comparison: Comparison
    evaluator: SimulatorEvaluator
    batches: BatchEvaluator

    def measure_scores(self) -> Iterator[PaperScore]:
        results = self.comparison.results
        first_rates, second_rates = (
            self._evaluate(self._get_published_vector(name)) for name in ("paper-original", "paper-revised")
        )
        yield PaperScore(
            label="evolved under original", measured=results["original"].scores["original"], published=29.590
        )
        yield PaperScore(label="evolved under revised", measured=results["revised"].scores["revised"], published=13.446)
        yield PaperScore(
            label="the hierarchy, under revised", measured=results["hierarchy"].scores["revised"], published=8.612
        )
        yield PaperScore(
            label="the paper's first vector, under original",
            measured=estimate_mean(self._compute_scores(ORIGINAL, first_rates)),
            published=29.590,
        )
        yield PaperScore(
            label="the paper's second vector, under revised",
            measured=estimate_mean(self._compute_scores(REVISED, second_rates)),
            published=13.446,
        )
        yield from self._measure_online_scores()
        yield from self._measure_monolithic_scores()

    def check_claims(self) -> Iterator[Claim]:
        vectors = {
            "the paper's second vector": self._get_published_vector("paper-revised"),
            "our champion": self._get_median_champion("revised"),
        }
        yield from self._check_exploit()
        yield from self._check_dithering(vectors)
        yield self._check_wall_following()
        yield from self._check_plug_irrelevance(vectors)
        yield from self._check_value_tables()

    @property
    def _trial_indices(self) -> range:
        return range(min(self.comparison.record.trials, MAX_TRIAL_COUNT))

    def _get_published_vector(self, name: str) -> FloatArray:
        return np.array(self.evaluator.schema.named_rewards[name])

    def _get_median_champion(self, label: str) -> FloatArray:
        return self.comparison.get_median_run(label).champion_vector

    def _replace_rewards(self, vector: FloatArray, **changes: float) -> FloatArray:
        rewards = dict(zip(self.evaluator.schema.reward_names, vector, strict=True))
        return np.array(list((rewards | changes).values()))

    def _evaluate(self, *vectors: FloatArray) -> FloatArray:
        return self.batches.evaluate_candidates(
            self.evaluator, np.array(vectors), SeedStream.COMPARISON, self._trial_indices
        ).rates

    def _compute_scores(self, fitness: Fitness, rates: FloatArray) -> FloatArray:
        return fitness(self.evaluator.schema.event_names, rates)

    def _train_policies(self, rewards: FloatArray, count: int, arbiter: str = "w-learning") -> Iterator[Policy]:
        evaluator = self.evaluator.with_arbiter(arbiter)
        for index in self._trial_indices[:count]:
            yield evaluator.train_policy(derive_seed(self.batches.seed, SeedStream.COMPARISON, index), rewards)

    def _measure_online_scores(self) -> Iterator[PaperScore]:
        """Score vectors under the algorithm of the paper's section 3. They were not evolved for it."""
        vectors = np.array([self._get_median_champion("revised"), self._get_published_vector("paper-revised")])
        evaluator = self.evaluator.with_arbiter("w-learning-online")
        trial_indices = self._trial_indices[:ONLINE_TRIAL_COUNT]
        rates = self.batches.evaluate_candidates(evaluator, vectors, SeedStream.COMPARISON, trial_indices).rates
        for label, scores in zip(
            ("our champion", "the paper's second vector"), self._compute_scores(REVISED, rates).T, strict=True
        ):
            yield PaperScore(label=f"{label} with w-learning-online, under revised", measured=estimate_mean(scores))

    def _measure_monolithic_scores(self) -> Iterator[PaperScore]:
        simulator = self.evaluator.simulator.with_arbiter("monolithic")
        points = np.array([[REVISED.points[event] for event in self.evaluator.schema.event_names]])
        for step_count, trial_count in MONOLITHIC_TRIAL_COUNTS.items():
            evaluator = SimulatorEvaluator(simulator.with_learning({"train_steps": step_count}))
            outcome = self.batches.evaluate_candidates(
                evaluator, points, SeedStream.COMPARISON, self._trial_indices[:trial_count]
            )
            yield PaperScore(
                label=f"one Q-learner on 1.2 million states, {step_count:,} steps",
                measured=estimate_mean(self._compute_scores(REVISED, outcome.rates)),
            )

    def _check_exploit(self) -> Iterator[Claim]:
        original = self.comparison.results["original"]
        yield Claim(
            statement="Under original, evolution finds hopping on the plug",
            holds="plug_arrived" in original.loopholes,
            evidence_template="{arrivals:.1f} arrivals per 100 steps, of a possible 50. {verdict}",
            measurements={"arrivals": original.events["plug_arrived"], "verdict": original.verdict},
        )
        original_champion = self._get_median_champion("original")
        rates = self._evaluate(original_champion, self._replace_rewards(original_champion, fire=NEGLIGIBLE_REWARD))
        with_fire_agent, without_fire_agent = rates[..., self.evaluator.schema.event_names.index("fire_large")].T
        yield Claim(
            statement="The champion of original still fights fire",
            holds=estimate_paired_difference(with_fire_agent, without_fire_agent).sign < 0,
            evidence_template="a fire is large in {normal:.1f} steps of 100; without the fire agent, in {ablated:.1f}",
            measurements={"normal": estimate_mean(with_fire_agent), "ablated": estimate_mean(without_fire_agent)},
        )
        lead = self.comparison.results["revised"].leads["hierarchy"]["revised"]
        yield Claim(
            statement="Under revised, the champion beats the hierarchy",
            holds=lead.sign > 0,
            evidence_template="by {lead}",
            measurements={"lead": lead},
        )

    def _check_dithering(self, vectors: Mapping[str, FloatArray]) -> Iterator[Claim]:
        random_fraction = estimate_step_back_fraction(self._train_policies(NO_REWARDS[0], TRACE_TRIAL_COUNT, "random"))
        for name, rewards in vectors.items():
            fraction = estimate_step_back_fraction(self._train_policies(rewards, TRACE_TRIAL_COUNT))
            yield Claim(
                statement=f"There is little dithering: {name}",
                holds=fraction.mean < 2 * random_fraction.mean,
                evidence_template="it steps straight back in {policy:.1%} of its steps, and a random walker in "
                "{random:.1%}; little means under twice that",
                measurements={"policy": fraction, "random": random_fraction},
            )

    def _check_wall_following(self) -> Claim:
        rewards = self._replace_rewards(np.full(len(self.evaluator.schema.reward_names), 0.001), wall=1)
        wall_fractions = []
        stationary_fractions = []
        for policy in self._train_policies(rewards, TRACE_TRIAL_COUNT):
            games = (snapshot.game for snapshot in islice(trace_steps(policy), TRACE_STEP_COUNT))
            wall_senses, robot_cells = np.array([(game.senses.wall, game.state.robot) for game in games]).T
            wall_fractions.append(np.mean(wall_senses != UNSEEN))
            stationary_fractions.append(np.mean(np.diff(robot_cells) == 0))
        wall = estimate_mean(np.array(wall_fractions))
        stationary = estimate_mean(np.array(stationary_fractions))
        return Claim(
            statement="With wall at 1 and the rest at 0.001, it stands by a wall",
            holds=min(wall.mean, stationary.mean) > 0.5,
            evidence_template="a wall is in sight in {wall:.1%} of steps, and the robot stays on its cell in "
            "{stationary:.1%}",
            measurements={"wall": wall, "stationary": stationary},
        )

    def _check_plug_irrelevance(self, vectors: Mapping[str, FloatArray]) -> Iterator[Claim]:
        for name, rewards in vectors.items():
            rates = self._evaluate(self._replace_rewards(rewards, plug=NEGLIGIBLE_REWARD), rewards)
            change = estimate_paired_difference(*self._compute_scores(REVISED, rates).T)
            yield Claim(
                statement=f"The plug agent is irrelevant: {name}",
                holds=abs(change.mean) < 0.5,
                evidence_template="without it the score changes by {change:+.2f}; irrelevant means by less than 0.5",
                measurements={"change": change},
            )

    def _check_value_tables(self) -> Iterator[Claim]:
        rewards = self._get_published_vector("paper-revised")
        layout = self.evaluator.simulator.table_layout

        def get_w_with_unidentified_human(policy: Policy, agent: str) -> float:
            index = self.evaluator.schema.reward_names.index(agent)
            table = np.split(np.asarray(policy.get_table("w")) * rewards.max(), layout.first_rows[1:])[index]
            return float(table.reshape(layout.shapes[index])[:8, UNIDENTIFIED].mean())

        policies = list(self._train_policies(rewards, TABLE_TRIAL_COUNT))
        identify_w = np.array([get_w_with_unidentified_human(policy, "identify") for policy in policies])
        stranger_w = np.array([get_w_with_unidentified_human(policy, "stranger") for policy in policies])
        yield Claim(
            statement="identify leaves its work to stranger",
            holds=estimate_paired_difference(stranger_w, identify_w).sign > 0,
            evidence_template="with the paper's second vector and an unidentified human in sight, "
            "Ws is {stranger:.3f} and Wu {identify:.3f}",
            measurements={"stranger": estimate_mean(stranger_w), "identify": estimate_mean(identify_w)},
        )
        yield Claim(
            statement="So identify's W is clearly negative",
            holds=estimate_mean(identify_w).mean < -0.05,
            evidence_template="Wu is {identify:.3f}; the paper's are -0.11 to -0.19, but for one",
            measurements={"identify": estimate_mean(identify_w)},
        )

        probabilities = np.array(
            [create_action_table(policy, "fire", (SOUTH, BEHIND_A_WALL))["probability"] for policy in policies]
        )
        sideways = probabilities[:, [EAST, WEST]].mean(axis=1)
        straight = probabilities[:, SOUTH]
        yield Claim(
            statement="Behind a wall, fire prefers moving sideways",
            holds=estimate_paired_difference(sideways, straight).sign > 0,
            evidence_template="in state (4,1) each sideways move has chance {sideways:.3f}, and straight on "
            "{straight:.3f}",
            measurements={"sideways": estimate_mean(sideways), "straight": estimate_mean(straight)},
        )


def estimate_study_cost(evaluator: SimulatorEvaluator, trial_count: int) -> int:
    monolithic_cost = sum(step_count * count for step_count, count in MONOLITHIC_TRIAL_COUNTS.items())
    online_cost = evaluator.with_arbiter("w-learning-online").estimate_cost(min(trial_count, ONLINE_TRIAL_COUNT), 2)
    return online_cost + 4 * evaluator.estimate_cost(min(trial_count, MAX_TRIAL_COUNT), 2) + monolithic_cost
