"""Saving an animation of a policy."""

from pathlib import Path
from typing import Unpack

from evolve.api.command import declare_command
from evolve.inputs.candidates import load_single_candidate
from evolve.inputs.config import resolve_options
from evolve.options import ReplayOptions, RewardsChoice, read_option
from evolve.storage.files import create_output_directory
from evolve.storage.outputs import REPLAY_FILE, write_outputs
from sim.support.errors import InputError
lazy from evolve.reporting.animation import render_replay


@declare_command(ReplayOptions, 'evolve.replay("runs/first", steps=100)')
def replay(rewards: RewardsChoice = None, **raw_options: Unpack[ReplayOptions]) -> Path:
    """Save a GIF of the first test steps of a run's champion, or of any vector.

    Args:
        rewards: One reward vector, or a run.

    Returns:
        The path of the GIF.

    Raises:
        InputError: If an option or the world is invalid, or the GIF would replace a file of the user's.
    """
    options = resolve_options(ReplayOptions, raw_options)
    if "out" in options and Path(options["out"]).suffix.lower() != ".gif":
        raise InputError(f"out must name a .gif file, not {options['out']}")
    candidates = load_single_candidate(rewards, options)
    spec = candidates.spec
    title = f"{spec.evaluator.name}, {spec.fitness.name}"
    content = render_replay(
        candidates.train_policy(), spec.fitness, title, read_option(ReplayOptions, options, "steps")
    )
    if "out" in options:
        path = Path(options["out"])
    else:
        path = (candidates.run.folder if candidates.run else create_output_directory("replay")) / REPLAY_FILE
    write_outputs(path.parent, {path.name: content})
    return path
