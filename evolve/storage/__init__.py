"""Run directories and comparison directories. They hold only data: opening one never executes code."""
