"""On the PYTHONPATH of a call, so that each Python process in it imports `sitecustomize` from here."""
