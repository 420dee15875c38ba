"""Labels that tell runs apart."""

from collections.abc import Mapping, Sequence
from typing import Any

from evolve.core.ranges import Range
from evolve.storage.records import RunRecord


def list_settings(record: RunRecord) -> dict[str, float]:
    """Return the settings by the names that `--set` takes."""
    settings = {f"{record.world.name}.{name}": value for name, value in record.settings.items()}
    return settings | {f"learning.{name}": value for name, value in record.learning.items()}


def _describe_attributes(record: RunRecord) -> dict[str, str]:
    """Describe everything but the seed, the most informative first."""
    bounds = {
        f"bounds of {name}": f"{name}={low:g}" if low == high else f"{name}={low:g}:{high:g}"
        for name, (low, high) in record.bounds.items()
    }
    return {
        "world": record.world.source,
        "fitness": record.fitness.name,
        "arbiter": record.arbiter,
        "search": record.search,
        **{name: f"{name}={value:.10g}" for name, value in list_settings(record).items()},
        "size": f"{record.population} x {record.generations}",
        "objectives": " ".join(objective.name for objective in record.objectives),
        "starts": "with start vectors" if record.starts else "",
        "history": "with history" if record.history else "",
        **bounds,
        "arbiter version": f"arbiter version {record.arbiter_version}",
    }


def create_labels(records: Sequence[RunRecord]) -> list[str]:
    """Label each run with the settings that differ, and with as many other attributes as make the labels distinct."""
    attributes = [_describe_attributes(record) for record in records]
    setting_names = {name for record in records for name in list_settings(record)}
    names = [*dict.fromkeys(name for run_attributes in attributes for name in run_attributes), "seed"]
    for run_attributes, record in zip(attributes, records, strict=True):
        run_attributes["seed"] = f"seed {record.seed}"

    labels = [""] * len(records)
    for name in names:
        values = [run_attributes.get(name, "") for run_attributes in attributes]
        is_changed_setting = name in setting_names and len(set(filter(None, values))) > 1  # not just one arbiter's own
        if len(set(values)) > 1 and (is_changed_setting or len(set(labels)) < len(labels)):
            labels = [", ".join(filter(None, parts)) for parts in zip(labels, values, strict=True)]
    labels = [label or record.fitness.name for label, record in zip(labels, records, strict=True)]
    return [f"{label} ({number})" if labels.count(label) > 1 else label for number, label in enumerate(labels, 1)]


def split_stored_bounds(
    record: RunRecord, default_ranges: Mapping[str, Range]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the values of `bounds` and `fix` that give the run's ranges. `default_ranges` need neither."""
    bounds: dict[str, Any] = {}
    fixed: dict[str, Any] = {}
    for name, (low, high) in record.bounds.items():
        stored_range = Range(low, high, record.scales.get(name))
        declared = default_ranges.get(name)
        if declared and (declared.low, declared.high, declared.scale) == (low, high, stored_range.scale):
            continue
        if low == high:
            fixed[name] = (declared or stored_range).to_value(low)
        else:
            bounds[name] = (low, high, *filter(None, [stored_range.requested_scale]))
    return bounds, fixed
