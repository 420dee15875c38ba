"""Drawing a run's figures beside its work. matplotlib holds the GIL, and takes as long as a small run's simulations.

Unless this process has it loaded, it runs in a second one, which imports it on the core that start-up leaves idle.
"""

import gc
import json
import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from importlib import import_module
from pathlib import Path
from queue import SimpleQueue

lazy from evolve.api.plot import encode_figures, label_runs
lazy from evolve.reporting.figures.run import draw_champion_figures, draw_population_figures, read_histories
lazy from evolve.reporting.figures.style import create_figure
lazy from evolve.storage.outputs import write_outputs
lazy from evolve.storage.run import Run

type Plotter = Callable[[Path], AbstractContextManager[None]]
"""Saves the figures of a run whose log is complete, after the body of its context has stored the champion."""


def _encode_run_figures(directory: Path, wait_for_champion: Callable[[], object]) -> dict[str, bytes]:
    """`wait_for_champion` returns a false value if the run has failed."""
    histories = read_histories(label_runs([Run(directory)]))
    contents = encode_figures(draw_population_figures(histories))
    return encode_figures(draw_champion_figures(histories)) | contents if wait_for_champion() else {}


@contextmanager
def _plot_in_thread(directory: Path) -> Iterator[None]:
    has_champion = SimpleQueue[bool]()
    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(_encode_run_figures, directory, has_champion.get)
        try:
            yield
            has_champion.put(True)
        finally:
            has_champion.put(False)
    write_outputs(directory, future.result())


@contextmanager
def _plot_in_process(process: subprocess.Popen[bytes], directory: Path) -> Iterator[None]:
    assert process.stdin
    with suppress(BrokenPipeError):
        process.stdin.write(f"{json.dumps(str(directory.absolute()))}\n".encode())
    yield
    output, _ = process.communicate(b"\n")
    # If that process has failed, its error is raised here again.
    contents = _encode_run_figures(directory, lambda: True) if process.returncode else pickle.loads(output)
    write_outputs(directory, contents)


@contextmanager
def open_plotter() -> Iterator[Plotter]:
    if "matplotlib" in sys.modules:  # the figures then follow the caller's rcParams
        yield _plot_in_thread
        return
    with subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | {"PYTHONPATH": os.pathsep.join([str(Path(__file__).parents[2]), *sys.path])},
    ) as process:
        try:
            yield partial(_plot_in_process, process)
        finally:
            process.kill()


if __name__ == "__main__":
    gc.disable()  # the process makes little garbage, and collections would slow its imports
    figure, _ = create_figure("", "")
    figure.encode()  # loads the fonts and the PNG encoder
    import_module("evolve.reporting.figures.run")
    pickle.dump(_encode_run_figures(Path(json.loads(input())), sys.stdin.readline), sys.stdout.buffer)
    sys.stdout.flush()
    os._exit(0)  # without the time that freeing the modules takes
