"""An arbiter and a search, as files of a user."""

import shutil

from tests.helpers import PROJECT_ROOT

SEARCH_TEXT = """import numpy as np
from evolve import Search

class HillClimb(Search):
    def ask(self, seed):
        noise = np.random.default_rng(seed).normal(0, 0.1, (self.population_size, self.gene_count))
        return self.best_genes + noise

    def tell(self, genes, scores):
        self.best_genes = genes[scores[:, 0].argmax()]
"""


def write_user_components(directory):
    shutil.copy(PROJECT_ROOT / "examples/least_regret.py", directory / "regret.py")
    (directory / "climb.py").write_text(SEARCH_TEXT)
