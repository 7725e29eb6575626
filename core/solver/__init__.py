"""The parts of the best response: the split, bounds and whole steps."""
