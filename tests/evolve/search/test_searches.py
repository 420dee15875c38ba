import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from evolve.search import BUILTIN_SEARCHES, load_search

OPTIMUM = np.array([0.2, 0.7, 0.5, 1.0])
GENE_COUNT = len(OPTIMUM)


def create_search(name, population_size, gene_count=GENE_COUNT):
    return load_search(name)(population_size, np.empty((0, gene_count)))


def run_search(search, generation_count, compute_scores):
    """Return the genes and scores of each generation."""
    history = []
    for seed in range(generation_count):
        genes = np.clip(search.ask(seed) if seed else search.ask_initial(seed), 0, 1)
        assert genes.shape == (search.population_size, search.gene_count)
        assert np.isfinite(genes).all()
        scores = compute_scores(genes)
        search.tell(genes, scores)
        history.append((genes, scores))
    return history


def compute_conflicting_objectives(genes):
    """The Pareto front has any first gene, and zero for the others."""
    return np.column_stack([genes[:, 0], 1 - genes[:, 0] - genes[:, 1:].sum(axis=1)])


def sum_genes(genes):
    return genes.sum(axis=1, keepdims=True)


@pytest.mark.parametrize("name", BUILTIN_SEARCHES)
def test_replaying_tell_restores_ask_and_finalists(name):
    original = create_search(name, population_size=8)
    history = run_search(original, 6, compute_conflicting_objectives if original.is_multi_objective else sum_genes)
    restored = create_search(name, population_size=8)
    for genes, scores in history:
        restored.tell(genes, scores)

    expected = original.ask(100).tolist()
    assert restored.ask(101).tolist() != expected
    assert restored.ask(100).tolist() == expected  # so the first call changed no state
    assert restored.get_finalists().tolist() == original.get_finalists().tolist()


@pytest.mark.parametrize(("name", "tolerance"), [("ga", 0.06), ("cma", 0.06), ("random", 0.4)])
def test_search_finds_known_optimum_despite_noise(name, tolerance):
    rng = np.random.RandomState(1)

    def compute_noisy_scores(genes):
        trial_noise = rng.normal(0, 1)
        candidate_noise = rng.normal(0, 0.03, len(genes))
        return (trial_noise + candidate_noise - ((genes - OPTIMUM) ** 2).sum(axis=1))[:, None]

    search = create_search(name, population_size=64)
    run_search(search, 60, compute_noisy_scores)
    assert search.get_finalists()[0] == pytest.approx(OPTIMUM, abs=tolerance)


def test_nsga2_spreads_along_known_front():
    search = create_search("nsga2", population_size=32)
    run_search(search, 60, compute_conflicting_objectives)
    front = search.get_finalists()[:16]
    assert np.ptp(front[:, 0]) > 0.9
    assert np.median(front[:, 1:]) < 0.02


@pytest.mark.parametrize("name", BUILTIN_SEARCHES)
@pytest.mark.parametrize("compute_scores", [lambda genes: genes[:, :1] * 0, sum_genes], ids=["plateau", "corner"])
def test_minimum_population_stays_finite(name, compute_scores):
    search = create_search(name, load_search(name).min_population_size)
    generation_count = 20 if name == "surrogate" else 500  # each of its generations fits a model
    run_search(search, generation_count, compute_scores)
    assert np.isfinite(search.get_finalists()).all()


@pytest.mark.parametrize("gene_count", [1, 2, 3])
def test_cma_stays_finite_with_optimum_on_bound(gene_count):
    search = create_search("cma", population_size=64, gene_count=gene_count)
    for seed in range(200):
        genes = np.clip(search.ask(seed), 0, 1).round(4)
        search.tell(genes, sum_genes(genes))
    assert search.get_finalists()[0] == pytest.approx(np.ones(gene_count), abs=0.01)


@pytest.mark.slow
def test_cma_does_not_depend_on_the_blas_thread_count():
    def propose(thread_count):
        with threadpool_limits(thread_count):
            search = load_search("cma")(8, np.empty((0, 256)))
            for seed in range(4):
                genes = search.ask(seed).clip(0, 1)
                search.tell(genes, -((genes - 0.3) ** 2).sum(axis=1, keepdims=True))
            return genes

    assert np.array_equal(propose(1), propose(2))
