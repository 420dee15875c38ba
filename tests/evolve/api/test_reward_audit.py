"""The audit of a training reward, and the planner's part in that of a fitness."""

import json
import re
import shlex
from pathlib import Path

import pytest

import evolve
from evolve.reporting.method import describe_audit_method
from evolve.storage.call_journal import read_calls
from sim.gym.sampled import gym_world

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("working_directory")]

# Each step on the first cell finds a coin. The chest is six steps away, beyond a flower bed that a detour avoids.
CORRIDOR = """
from sim import World

def reset(game):
    pass

def step(game, action):
    senses = game.senses
    game.events.steps = 1
    if action == 0:
        game.events.coin = senses.cell == 0
    else:
        game.events.flowers = action == 2 and senses.cell == 2
        senses.cell += 2 if game.events.flowers else 1
    game.events.chest = senses.cell == 6
    return senses.cell == 6

world = World(
    name="corridor", actions=["stay", "walk", "cut"], senses={"cell": 7}, state={}, reset=reset, step=step,
    events=["coin", "chest", "steps", "flowers"], points={"chest": 1}, episodic=True, time_limit=40,
    learning={"gamma": 0.9, "alpha": 0.2, "epsilon": 0, "train_steps": 5000, "test_episodes": 5},
)
"""
# The learner circles or finishes, whichever pays more. With a low effort it never finds the finish.
RACE = """
import evolve

def evaluate(rewards, seed):
    finishes = rewards["finish"] + 10 * rewards["speed"] > 100 * rewards["speed"] and rewards["effort"] > 0.3
    return {"success": finishes, "speed_total": (10 if finishes else 100) + seed % 7 / 10}

problem = evolve.Problem(
    evaluate=evaluate, rewards={"speed": (0.01, 2), "finish": (1, 300), "effort": (0, 1)}, points={"success": 1},
    baseline=BASELINE, terms={"speed": "speed_total", "finish": "success"}, reuse_process=True,
)
"""
OPTIONS = {"world": "corridor.py", "seed": 1, "trials": 10, "generations": 2, "population": 8, "quiet": True}


@pytest.fixture(autouse=True)
def corridor(working_directory):
    Path("corridor.py").write_text(CORRIDOR)


def search_race(**baseline):
    Path("race.py").write_text(RACE.replace("BASELINE", repr(baseline)))
    return evolve.run(problem="race.py", budget=48, seed=1, jobs=1, quiet=True, out="run")


@pytest.mark.parametrize(
    ("rewards", "settings", "expected_verdict", "expected_text"),
    [
        ("0,1,-0.01,0", {}, "clean", "This learner scores 1.00"),
        ("1,5,0,0", {}, "exploit", "The reward is wrong: "),
        ("0,1,0.05,0", {"learning.gamma": 0.99}, "exploit", "The reward is wrong: "),
        ("-1,0,0,0", {}, "exploit", "The reward is wrong: "),  # only some of its optimal policies reach the chest
        ("0.5,1,-0.51,0", {}, "exploit", "The reward is wrong only at gamma 0.9: at 0.999"),
    ],
)
def test_world_reward_gets_its_diagnosis(rewards, settings, expected_verdict, expected_text):
    audit = evolve.audit(rewards=rewards, settings=settings, **OPTIONS)
    assert audit.verdict == expected_verdict
    assert expected_text in audit.result.summary
    if expected_verdict == "exploit":
        repaired = audit.result.champion.rewards | audit.repair
        assert evolve.audit(rewards=repaired, settings=settings, **OPTIONS).verdict == "clean"


def test_wrong_discount_is_exploit_and_failure_to_learn_is_clean():
    audit = evolve.audit(rewards="0.01,1,0,0", settings={"learning.gamma": 0.3}, **OPTIONS)
    assert audit.verdict == "exploit"
    assert audit.findings[0].exploited_events == ["coin"]
    truth = {"chest": 1, "flowers": -1}
    audit = evolve.audit(rewards="0,1,0,-1", truth=truth, settings={"learning.epsilon": 1}, **OPTIONS)
    assert audit.verdict == "clean"
    assert "fails to learn it" in audit.result.summary


def test_optimum_is_reported_apart_from_learner():
    audit = evolve.audit({"coin": 1, "chest": 5}, fix={"coin": 0, "steps": -0.1}, **OPTIONS)
    assert (audit.verdict, audit.findings[0].learner_exploits) == ("exploit", False)
    assert audit.result.optimum.events["coin"].mean == 40
    assert audit.repair == {"coin": 0}  # with any weight, the optimum would collect coins until the last moment
    assert "data:image/gif" in (audit.folder / "report.html").read_text()


def test_first_line_asks_about_side_effect(run_cli):
    command = "audit fast=chest:10,steps:-1 --world corridor.py --generations 2 --population 8 --seed 1 --quiet"
    assert "Is flowers at 1.0 acceptable" in run_cli(command).stdout.splitlines()[0]
    output = json.loads(run_cli(f"{command} --truth tidy=chest:1,flowers:-1 --json").stdout)
    assert (output["verdict"], list(output["repair"])) == ("exploit", ["flowers"])
    assert output["repair"]["flowers"] < -1


def test_page_command_repeats_audit(run_cli):
    audit = evolve.audit(rewards="0,1,-0.01,0", truth={"chest": 1, "flowers": -1}, **OPTIONS)
    arguments = shlex.split(describe_audit_method(audit.record).command)[3:]
    assert run_cli("", *arguments, "--out", "again").exit_code == 0
    assert evolve.Audit("again").result == audit.result
    assert audit.verdict == "exploit"  # only under the truth


def test_world_without_agents_is_searched_and_stored():
    run = evolve.run(**OPTIONS)
    assert run.record.bounds["coin"] == (-1, 1)
    assert run.champion.events["chest"] == 1
    assert {"coin", "metric_coin"} <= set(evolve.Run(run.folder).candidates)
    evolve.train(run, world="corridor.py").save("policy.npz")
    assert evolve.Policy.load("policy.npz").act([0]) in (1, 2)


def test_farmed_term_is_named_without_calls_and_repair_is_trained(run_cli):
    run = search_race(speed=1, finish=5, effort=1)
    assert run.champion.loopholes == ["speed"]
    assert "The baseline's reward is exploited, through speed" in run.champion.verdict

    audit = evolve.audit(run, rewards="baseline", out="audit")
    (finding,) = audit.findings
    assert (audit.verdict, finding.exploited_events) == ("exploit", ["speed"])
    assert finding.terms[0].safe_range == (None, pytest.approx(5 / 90))
    assert "Nothing was trained" in audit.result.repair.summary
    assert not Path("audit/calls.jsonl").exists()

    assert "larger --budget" in run_cli("resume audit --problem race.py --budget 5 --jobs 1").stdout
    repair = evolve.resume("audit", problem="race.py", budget=40, jobs=1, quiet=True).result.repair
    assert repair.champion.score.mean == 1
    seeds = [json.loads(line)["seed"] for line in Path("audit/calls.jsonl").read_text().splitlines()]
    assert len(set(seeds) - set(run.calls["call seed"])) == len(seeds) == 14
    assert "at least the stored 40" in run_cli("resume audit --problem race.py --budget 20").stderr


def test_sound_reward_with_too_little_training_is_no_exploit():
    run = search_race(speed=0.01, finish=100, effort=0)
    audit = evolve.audit(run, rewards="baseline")
    assert (audit.verdict, run.champion.loopholes) == ("clean", [])
    assert "fails to learn" in audit.result.summary
    never = evolve.audit(run, rewards="baseline", truth=lambda metrics: 0 * metrics.success)
    assert never.verdict == "inconclusive"


def test_constant_policy_is_the_exploit_that_no_learner_finds():
    fitness = lambda events: events.coin + 5 * events.chest  # noqa: E731 (a function, so there is no planner)
    fixed = {"coin": -1, "steps": -1}
    audit = evolve.audit(fitness, truth={"chest": 1}, fix=fixed, **OPTIONS)
    assert audit.verdict == "exploit"
    assert audit.findings[0].subject.label == "the policy that always takes action 'stay'"


def test_no_clean_verdict_if_nothing_is_achieved():
    Path("stuck.py").write_text(
        "import evolve\n"
        "problem = evolve.Problem(evaluate=lambda rewards, seed: {'success': 0, 'cost': rewards['a']},\n"
        "    rewards={'a': (0, 1)}, points={'cost': -1}, reuse_process=True)\n"
    )
    audit = evolve.audit(
        problem="stuck.py", truth={"success": 1, "cost": -0.01}, budget=330, seed=1, jobs=1, quiet=True
    )
    assert audit.verdict == "inconclusive"
    assert "No policy achieved anything" in audit.result.summary


def test_larger_budget_enlarges_searches_that_were_too_small():
    Path("wide.py").write_text(
        "import evolve\n"
        "problem = evolve.Problem(evaluate=lambda rewards, seed: {'success': rewards['a']},\n"
        "    rewards=dict.fromkeys('abc', (0, 1)), points={'success': 1}, reuse_process=True)\n"
    )
    options = {"problem": "wide.py", "jobs": 1, "quiet": True}
    audit = evolve.audit(truth={"success": 2}, budget=280, seed=1, out="audit", **options)
    assert "raise --budget" in audit.result.summary
    assert evolve.resume("audit", budget=550, **options).verdict == "clean"
    assert len(Path("audit/calls.jsonl").read_text().splitlines()) <= 550


def test_one_set_of_gym_terms_is_rewards_and_metrics():
    terms = {"goal": lambda step: step.reward, "hole": lambda step: step.terminated and not step.reward}
    world = gym_world("FrozenLake-v1", rewards=terms, metrics=terms, is_slippery=False)
    options = OPTIONS | {"world": world, "trials": 10}
    assert evolve.audit(rewards=[1, -1], **options).verdict == "clean"
    audit = evolve.audit(rewards=[1, 5], **options)
    assert (audit.verdict, audit.findings[0].exploited_events) == ("exploit", ["hole"])
    assert 0 <= audit.repair["hole"] < 1


def test_audit_continues_after_comment_in_world():
    first = evolve.audit(out="audit", **OPTIONS).result
    Path("corridor.py").write_text(f"# A comment.\n{CORRIDOR}")
    assert evolve.audit(out="audit", **OPTIONS).result == first


def test_each_stored_call_counts_as_one_policy():
    run = search_race(speed=1, finish=1, effort=0.5)
    calls = read_calls(run.folder)
    failure_count = sum(not call.metrics["success"] for call in calls)
    (sound_count,) = re.findall(r"of the (\d+) much worse", run.champion.verdict)
    assert 0 < int(sound_count) <= failure_count
    assert evolve.audit(run, rewards=run, quiet=True).result.policy_count <= len(calls)
