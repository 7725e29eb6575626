"""The parts of a round, and what they add up to."""
