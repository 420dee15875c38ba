"""Making the calls of a problem: each in a process of its own, none twice, and all with one version of the code."""
