"""Reading the records of earlier formats.

Format 2 added optional fields to format 1. In format 3, `world` has a `kind`, and a problem has fields of its own.
"""

from typing import Any


def _migrate_world(world: dict[str, Any]) -> dict[str, Any]:
    problem = world.get("problem")
    if not isinstance(problem, dict):
        return {"kind": "world", **world}
    name = str(world.get("source")).partition(".py")[0]
    kept = {key: world.get(key) for key in ("source", "sha256", "agents")}
    return {"kind": "problem", "name": name, **kept, "ranges": {}, "points": {}, **problem}


def migrate_record(content: Any) -> Any:
    """Return the decoded JSON of a run, a comparison or an audit, with each run's record in the present format."""
    if isinstance(content, list):
        return list(map(migrate_record, content))
    if not isinstance(content, dict):
        return content
    if isinstance(content.get("world"), dict):
        return content | {"world": _migrate_world(content["world"])}
    return content | {key: migrate_record(content[key]) for key in ("search", "contenders", "runs") if key in content}
