"""An Optuna sampler as a search. It needs `pip install optuna`.

python -m evolve --search examples/optuna_search.py --population 8 --generations 30
"""

import numpy as np
import optuna
from optuna.distributions import FloatDistribution

from evolve import Search

optuna.logging.set_verbosity(optuna.logging.WARNING)


class OptunaSearch(Search):
    """Override `create_sampler` to use another sampler."""

    def __init__(self, population_size, starts):
        super().__init__(population_size, starts)
        self.distributions = {f"gene{index}": FloatDistribution(0, 1) for index in range(self.gene_count)}
        self.trials = []

    def create_sampler(self, seed):
        return optuna.samplers.TPESampler(seed=seed, multivariate=True, constant_liar=True)

    def ask(self, seed):
        # A new study for each generation, because a study's `ask` changes its state and ours must not.
        study = optuna.create_study(direction="maximize", sampler=self.create_sampler(seed % 2**32))
        study.add_trials(self.trials)
        proposals = [study.ask(self.distributions).params for _ in range(self.population_size)]
        return np.array([[params[name] for name in self.distributions] for params in proposals])

    def tell(self, genes, scores):
        for row, score in zip(genes.clip(0, 1).tolist(), scores[:, 0].tolist(), strict=True):
            params = dict(zip(self.distributions, row, strict=True))
            self.trials.append(optuna.trial.create_trial(params=params, distributions=self.distributions, value=score))
