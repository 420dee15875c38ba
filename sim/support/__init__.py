"""Errors, validation, file reads and user code. Nothing here is specific to reinforcement learning."""
