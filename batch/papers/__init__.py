"""The figures and claims of the two papers."""
