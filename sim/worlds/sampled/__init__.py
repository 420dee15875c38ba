"""Worlds that model an MO-Gymnasium environment as a table of sampled transitions."""
