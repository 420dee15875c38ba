"""Exact planning in a world whose reachable states can be enumerated."""
