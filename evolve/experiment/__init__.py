"""The protocol of a run and of a comparison, for any evaluator."""
