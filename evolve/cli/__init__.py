"""The command line: a thin layer over `evolve.api`."""
