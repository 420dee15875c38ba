"""What a user with real trainings waits for: python -m benchmarks.trainings [SECTION ...]"""

import sys
from contextlib import chdir
from tempfile import TemporaryDirectory

from benchmarks.trainings.history import measure_history
from benchmarks.trainings.time_to_score import measure_time_to_score
from benchmarks.trainings.workers import measure_overhead, measure_utilisation
from evolve.reporting.table import Table

SECTIONS = {
    "overhead": measure_overhead,
    "utilisation": measure_utilisation,
    "time-to-score": measure_time_to_score,
    "history": measure_history,
}

if __name__ == "__main__":
    for name in sys.argv[1:] or SECTIONS:
        with TemporaryDirectory() as directory, chdir(directory):
            header, *rows = SECTIONS[name]()
        print(Table(title=name, header=header, rows=rows), end="\n\n", flush=True)
