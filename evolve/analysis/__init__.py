"""Measurements in, data out. `evolve.reporting` formats the results."""
