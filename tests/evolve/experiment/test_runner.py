import numpy as np
import pytest

from evolve.evaluation.executor import Executor
from evolve.experiment.runner import RunContext, complete_run
from evolve.storage.run import Run
from tests.evolve.analytic_evaluator import (
    BASELINE_REWARDS,
    OPTIMUM,
    compute_distance,
    create_analytic_spec,
    execute_spec,
)
from tests.helpers import read_result_files, run_python


@pytest.fixture(scope="module")
def analytic_run(tmp_path_factory):
    return execute_spec(tmp_path_factory.mktemp("analytic_run"), create_analytic_spec())


def test_run_finds_analytic_optimum(analytic_run):
    assert list(analytic_run.champion.rewards.values()) == pytest.approx(OPTIMUM, rel=0.1)


def test_champion_is_paired_with_baseline_and_equal_rewards(analytic_run):
    champion = analytic_run.champion
    distance = compute_distance(list(champion.rewards.values()))
    assert champion.ci95[0] < -distance < champion.ci95[1]
    for label, rewards in {"corner": BASELINE_REWARDS, "equal rewards": (1, 1)}.items():
        lead = champion.leads[label]
        assert (lead.low, lead.high) == pytest.approx([compute_distance(rewards) - distance] * 2)


def test_each_generation_shares_one_new_trial(analytic_run):
    noise = np.array([generation.rates[:, 1] for generation in analytic_run.log])
    assert noise.shape == (20, 16)
    assert (noise == noise[:, :1]).all()
    assert len(set(noise[:, 0])) == 20


def test_interrupted_run_completes_to_identical_files(tmp_path, analytic_run):
    def interrupt(generation):
        if generation.number == 7:
            raise KeyboardInterrupt

    spec = create_analytic_spec()
    with pytest.raises(KeyboardInterrupt):
        execute_spec(tmp_path, spec, job_count=3, callback=interrupt)
    generations = []
    complete_run(Run(tmp_path), spec, RunContext(executor=Executor(2), callback=generations.append))
    assert [generation.number for generation in generations] == list(range(8, 21))
    assert read_result_files(tmp_path) == read_result_files(analytic_run)


def test_optimum_outside_bounds_is_reported_by_bound_probe(tmp_path):
    (probe,) = execute_spec(tmp_path, create_analytic_spec(optimum=(0.05, 3))).bound_probes
    assert (probe.name, probe.bound, probe.reward) == ("y", 1, 3)
    assert probe.gain.mean == pytest.approx(np.log(3) ** 2, rel=0.1)


@pytest.mark.slow
def test_run_and_verification_do_not_import_simulator(working_directory):
    program = """
import pathlib, sys
from evolve.evaluation.executor import Executor
from evolve.experiment.verification import verify_runs
from tests.evolve.analytic_evaluator import create_analytic_spec, execute_spec
spec = create_analytic_spec()
verify_runs([(execute_spec(pathlib.Path("run"), spec), spec)], Executor(1))
print(*sys.modules)
"""
    result = run_python("-c", program)
    modules = set(result.stdout.split())
    assert "evolve.experiment.race" in modules, result.stderr
    assert not modules & {"numba", "sim.engine", "sim.worlds", "sim.arbiters", "sim.jit"}
