"""Figures. They are drawn without pyplot, so that the caller's backend and settings are unchanged."""
