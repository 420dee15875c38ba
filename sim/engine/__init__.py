"""Running an arbiter in a world: trials, rollouts, policies and their checks."""
