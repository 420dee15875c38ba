"""Bounds, fixed rewards and start vectors."""

import pandas as pd
import pytest

import evolve
from tests.helpers import REFERENCE_REWARDS, SHORT_PHASE_SETTINGS, SMALL_RUN_FLAGS, SMALL_RUN_OPTIONS


def read_race_entrants(run):
    return pd.read_csv(run.folder / "race.csv")[run.record.world.agents].to_numpy().tolist()


def get_first_candidate(run):
    return next(iter(run.log)).rewards[0].tolist()


def test_candidates_respect_fix_and_bounds(run_cli):
    run_cli(f"{SMALL_RUN_FLAGS} --fix plug=0.001 --bounds dirt=0.5:2 --out run")
    candidates = evolve.Run("run").candidates
    assert (candidates["plug"] == 0.001).all()
    assert candidates["dirt"].between(0.5, 2).all()
    assert candidates["dirt"].max() > 1


@pytest.mark.parametrize(
    "start", [REFERENCE_REWARDS, [12.345678, 4e-5, *REFERENCE_REWARDS[2:]]], ids=["in-bounds", "out-of-bounds"]
)
def test_start_vector_is_evaluated_and_raced_exactly(working_directory, start):
    run = evolve.run(**SMALL_RUN_OPTIONS, start=start)
    assert get_first_candidate(run) == start
    assert start in read_race_entrants(run)


def test_start_run_supplies_its_champion(working_directory, completed_run):
    run = evolve.run(**SMALL_RUN_OPTIONS, start=completed_run)
    assert get_first_candidate(run) == list(completed_run.champion.rewards.values())


@pytest.mark.slow
def test_start_run_supplies_its_settings_fitness_and_arbiter(working_directory):
    settings = SHORT_PHASE_SETTINGS | {"house.size": 7}
    start_run = evolve.run(**SMALL_RUN_OPTIONS | {"settings": settings}, fitness="original", arbiter="top-q")
    record = evolve.run(start=start_run, generations=1, population=4, trials=2, quiet=True).record
    assert (record.settings["size"], record.fitness.name, record.arbiter) == (7, "original", "top-q")


@pytest.mark.parametrize("options", [{"fix": {"plug": 0.1}}, {"bounds": {"plug": (0.5, 1)}}], ids=["fix", "bounds"])
def test_start_vector_that_contradicts_bounds_is_refused(working_directory, options):
    with pytest.raises(evolve.InputError, match=r"plug=0\.4, which contradicts"):
        evolve.run(**SMALL_RUN_OPTIONS, start=REFERENCE_REWARDS, **options)


@pytest.mark.slow
def test_default_bounds_cover_points_of_gym_world(working_directory):
    options = {"generations": 1, "population": 2, "trials": 2, "seed": 1, "quiet": True}
    run = evolve.run(world="gym:deep-sea-treasure-v0", settings={"points.r1": 4e-5}, **options)
    assert run.record.bounds["agent1"][0] < 4e-5
    assert "gymnasium" in run.record.packages
    assert [1, 4e-5] in read_race_entrants(run)
