"""The parts of a policy search."""
