import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from evolve.search import surrogate
from evolve.search.gaussian_process import GaussianProcess
from evolve.search.surrogate import MAX_TRAINING_SIZE, SurrogateSearch

OPTIMUM = np.array([0.2, 0.7, 0.5, 0.9])
NO_STARTS = np.empty((0, len(OPTIMUM)))


def compute_true_scores(genes):
    return -((genes - OPTIMUM) ** 2).sum(axis=1)


def run_search(compute_scores, generation_count, population_size=8, starts=NO_STARTS):
    """Return the search, and the (genes, scores) of each generation."""
    search = SurrogateSearch(population_size, starts)
    history = []
    for seed in range(generation_count):
        genes = search.ask(seed) if seed else search.ask_initial(seed)
        assert genes.shape == (population_size, starts.shape[1])
        assert ((genes >= 0) & (genes <= 1)).all()
        history.append((genes, compute_scores(genes)[:, None]))
        search.tell(*history[-1])
    return search, history


def create_search_with_random_history(evaluation_count):
    search = SurrogateSearch(8, NO_STARTS)
    for genes in np.random.default_rng(0).random((evaluation_count // 8, 8, len(OPTIMUM))):
        search.tell(genes, compute_true_scores(genes)[:, None])
    return search


@pytest.mark.slow
def test_finds_optimum_in_96_noisy_evaluations():
    rng = np.random.default_rng(0)

    def sample_scores(genes):
        return compute_true_scores(genes) + rng.normal(0, 0.1) + rng.normal(0, 0.01, len(genes))

    search, _ = run_search(sample_scores, 12)

    assert search.get_finalists()[0] == pytest.approx(OPTIMUM, abs=0.08)


def test_replaying_tell_restores_state():
    search, history = run_search(compute_true_scores, 5)
    search.get_finalists()
    restored = SurrogateSearch(8, NO_STARTS)
    for genes, scores in history:
        restored.tell(genes, scores)

    assert restored.ask(2**64 - 1).tobytes() == search.ask(2**64 - 1).tobytes()
    assert restored.get_finalists().tobytes() == search.get_finalists().tobytes()


@pytest.mark.slow
def test_avoids_region_that_fails():
    search, history = run_search(lambda genes: np.where(genes[:, 0] > 0.5, -np.inf, compute_true_scores(genes)), 12)

    finalists = search.get_finalists()
    assert finalists[0] == pytest.approx(OPTIMUM, abs=0.08)
    assert finalists[:, 0].max() <= 0.5
    assert np.mean([np.isinf(scores) for _, scores in history[6:]]) < 0.1


@pytest.mark.parametrize("failed_generations", [{0, 1, 2}, {4}, {11}])
@pytest.mark.slow
def test_finds_optimum_when_whole_generations_fail(failed_generations):
    penalties = iter(np.inf if index in failed_generations else 0 for index in range(12))

    search, _ = run_search(lambda genes: compute_true_scores(genes) - next(penalties), 12)

    assert search.get_finalists()[0] == pytest.approx(OPTIMUM, abs=0.1)


@pytest.mark.parametrize("score", [0.0, -np.inf])
def test_keeps_exploring_while_all_scores_are_equal(score):
    search, history = run_search(lambda genes: np.full(len(genes), score), 4)

    last_genes, _ = history[-1]
    assert (np.sort((last_genes * 8).astype(int), axis=0) == np.arange(8)[:, None]).all()
    assert np.isfinite(search.get_finalists()).all()


@pytest.mark.parametrize("start_count", [1, 8, 10])
def test_first_generation_begins_with_starts(start_count):
    starts = np.random.default_rng(0).random((start_count, 3))

    genes = SurrogateSearch(8, starts).ask_initial(0)

    assert genes.shape == (8, 3)
    assert (genes[:start_count] == starts[:8]).all()


def test_generation_has_no_duplicates_when_optimum_is_on_bound():
    _, history = run_search(lambda genes: genes[:, 0], 4, population_size=32, starts=np.empty((0, 1)))

    assert [len(np.unique(genes)) for genes, _ in history] == [32] * 4


@pytest.mark.slow
def test_population_may_exceed_child_count():
    _, history = run_search(compute_true_scores, 2, population_size=surrogate.CHILD_COUNT + 1)

    (_, first_scores), (_, second_scores) = history
    assert np.median(second_scores) > np.quantile(first_scores, 0.95)


def test_model_is_fitted_on_one_blas_thread(monkeypatch):
    thread_counts = set()

    def create_model(*arguments):
        thread_counts.update(pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas")
        return GaussianProcess(*arguments)

    monkeypatch.setattr(surrogate, "GaussianProcess", create_model)
    search = create_search_with_random_history(16)
    with threadpool_limits(2):
        search.ask(0)
        search.get_finalists()

    assert thread_counts == {1}


def test_model_size_is_bounded_after_thousands_of_evaluations():
    finalists = create_search_with_random_history(4000).get_finalists()

    assert len(finalists) <= MAX_TRAINING_SIZE + 1
    assert finalists[0] == pytest.approx(OPTIMUM, abs=0.05)


@pytest.mark.slow
def test_search_maximizes_the_mean_when_some_seeds_collapse():
    def find_champion(seed):
        rng = np.random.default_rng(seed)

        def compute_scores(genes):
            """The median is highest at a gene of 1, and the mean at 0."""
            has_collapsed = rng.random(len(genes)) < 0.3 * genes[:, 0]
            return np.where(has_collapsed, 0, 100 + 10 * genes[:, 0]) + rng.normal(size=len(genes))

        search = SurrogateSearch(8, np.empty((0, 1)))
        for number in range(11):
            genes = search.ask(100 * seed + number)
            search.tell(genes, compute_scores(genes)[:, None])
        return search.get_finalists()[0, 0]

    assert np.median([find_champion(seed) for seed in range(7)]) < 0.1


@pytest.mark.slow
def test_long_search_seldom_refits_and_still_depends_only_on_its_results(monkeypatch):
    monkeypatch.setattr(surrogate, "MAX_TRAINING_SIZE", 64)
    batches = np.random.default_rng(1).random((19, 8, 2))
    continuous, replayed = (SurrogateSearch(8, np.empty((0, 2))) for _ in range(2))
    for genes in batches:
        for search in (continuous, replayed):
            search.tell(genes, -((genes - 0.3) ** 2).sum(axis=1, keepdims=True))
        proposal = continuous.ask(1)
    assert np.array_equal(replayed.ask(1), proposal)
    assert continuous._select_model.cache_info().hits >= 3
