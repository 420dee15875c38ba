"""Tune the rewards of reinforcement learners by evolution. docs/reference.md describes the API."""

from evolve.import_path import resolve_shadowed_packages

# Lazy, so that `--help` loads no library.
lazy from evolve.api.audit import audit
lazy from evolve.api.compare import compare
lazy from evolve.api.explain import explain
lazy from evolve.api.paper import paper
lazy from evolve.api.plot import plot
lazy from evolve.api.replay import replay
lazy from evolve.api.report import report
lazy from evolve.api.resume import resume
lazy from evolve.api.run import run
lazy from evolve.api.score import score
lazy from evolve.api.train import train
lazy from evolve.core.problem import CallContext, Problem
lazy from evolve.core.ranges import Categorical, Integer
lazy from evolve.reporting.explanation import Explanation
lazy from evolve.search.base import Search
lazy from evolve.storage.audit import Audit
lazy from evolve.storage.candidate_log import Generation
lazy from evolve.storage.comparison import Comparison
lazy from evolve.storage.run import Run
lazy from fitness import FitnessError
lazy from sim.engine.policy import Policy
lazy from sim.support.errors import InputError

resolve_shadowed_packages()

__all__ = [
    "Audit",
    "CallContext",
    "Categorical",
    "Comparison",
    "Explanation",
    "FitnessError",
    "Generation",
    "InputError",
    "Integer",
    "Policy",
    "Problem",
    "Run",
    "Search",
    "audit",
    "compare",
    "explain",
    "paper",
    "plot",
    "replay",
    "report",
    "resume",
    "run",
    "score",
    "train",
]
