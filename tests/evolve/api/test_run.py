import random
import threading

import matplotlib
import numpy as np
import pandas as pd
import pytest

import evolve
from fitness import REVISED
from tests.helpers import SMALL_RUN_FLAGS, SMALL_RUN_OPTIONS, TUG_WORLD, read_result_files


def get_global_state():
    return random.getstate(), np.random.get_state()[1].tolist(), dict.copy(matplotlib.rcParams)


def test_log_holds_rewards_rates_and_shares_of_every_candidate(completed_run):
    candidates = completed_run.candidates
    world = completed_run.record.world
    pd.testing.assert_frame_equal(pd.read_csv(completed_run.folder / "candidates.csv"), candidates)
    assert candidates["generation"].tolist() == sorted([1, 2, 3, 4] * 8)
    assert candidates["score"].tolist() == REVISED(world.events, candidates[world.events].to_numpy()).tolist()
    assert candidates.filter(like="share_").sum(axis=1).tolist() == pytest.approx([1] * 32)
    assert candidates[world.agents].stack().between(0.01, 1).all()


def test_published_score_is_repeatable_and_differs_from_race_mean(completed_run):
    published_score = completed_run.champion.score
    assert evolve.score(completed_run, seed=1, trials=4, quiet=True)["score"][0] == published_score
    assert pd.read_csv(completed_run.folder / "race.csv")["race mean"][0] != pytest.approx(published_score)


@pytest.mark.slow
def test_run_does_not_change_global_state(working_directory, rendering):
    original_state = get_global_state()
    evolve.run(**SMALL_RUN_OPTIONS | {"seed": None})
    assert get_global_state() == original_state


def test_callback_receives_each_generation(working_directory):
    generations = []
    run = evolve.run(**SMALL_RUN_OPTIONS, callback=generations.append)
    assert [generation.number for generation in generations] == [1, 2, 3, 4]
    assert [score for generation in generations for score in generation.scores] == run.candidates["score"].tolist()


def test_recorded_seed_repeats_unseeded_run(working_directory):
    unseeded_run = evolve.run(**SMALL_RUN_OPTIONS | {"seed": None})
    repeated_run = evolve.run(**SMALL_RUN_OPTIONS | {"seed": unseeded_run.record.seed})
    assert read_result_files(repeated_run) == read_result_files(unseeded_run)


def test_random_draws_in_another_thread_do_not_change_run(working_directory, completed_run):
    is_finished = threading.Event()

    def draw_until_finished():
        while not is_finished.wait(1e-5):
            random.random()
            np.random.random()

    thread = threading.Thread(target=draw_until_finished)
    thread.start()
    try:
        assert read_result_files(evolve.run(**SMALL_RUN_OPTIONS)) == read_result_files(completed_run)
    finally:
        is_finished.set()
        thread.join()


def test_run_refuses_to_overwrite_another_run(run_cli, completed_run):
    original_files = read_result_files(completed_run)
    result = run_cli(SMALL_RUN_FLAGS, "--out", completed_run.folder)
    assert result.exit_code == 2
    assert "already in use" in result.stderr
    assert read_result_files(completed_run) == original_files


@pytest.mark.slow
def test_nsga2_finds_both_ends_of_trade_off(working_directory, rendering):
    objectives = ["max:went_left", "max:went_right"]
    run = evolve.run(**SMALL_RUN_OPTIONS | {"settings": {}}, world=TUG_WORLD, objectives=objectives)
    assert run.front[objectives].round(-1).max().tolist() == [100, 100]
    pd.testing.assert_frame_equal(pd.read_csv(run.folder / "front.csv"), run.front)
    assert (run.folder / "front.png").exists()
