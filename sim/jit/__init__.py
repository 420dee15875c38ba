"""Compilation of plain functions to cached machine code. It is independent of any world or arbiter."""
