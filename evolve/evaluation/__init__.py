"""(seed, reward vectors) -> event rates, in parallel."""
