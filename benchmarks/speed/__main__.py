"""Time every feature, as the median of repeated runs: python -m benchmarks.speed [SECTION ...]"""

import sys
from contextlib import chdir
from tempfile import TemporaryDirectory

from benchmarks.speed.api import measure_api
from benchmarks.speed.cluster import measure_cluster
from benchmarks.speed.commands import measure_commands, measure_features, measure_scaling, measure_studies
from benchmarks.speed.peer import measure_peer
from benchmarks.speed.simulation import measure_cores, measure_simulation
from evolve.reporting.table import Table

SECTIONS = {
    "simulation": measure_simulation,
    "cores": measure_cores,
    "commands": measure_commands,
    "features": measure_features,
    "scaling": measure_scaling,
    "studies": measure_studies,
    "api": measure_api,
    "peer": measure_peer,
    "cluster": measure_cluster,
}


def main() -> None:
    for name in sys.argv[1:] or SECTIONS:
        with TemporaryDirectory() as directory, chdir(directory):
            header, *rows = SECTIONS[name]()
        print(Table(title=name, header=header, rows=rows), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
