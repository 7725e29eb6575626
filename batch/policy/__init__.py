"""Searching the Institution's levers for the best policy."""
