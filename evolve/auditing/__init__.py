"""The audit of a fitness function or a training reward: find an exploit, confirm it on fresh trials, and repair it."""
