"""Types and functions that every other layer uses."""
