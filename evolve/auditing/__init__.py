"""The audit of a fitness function: find an exploit, confirm it on fresh trials, and repair it."""
