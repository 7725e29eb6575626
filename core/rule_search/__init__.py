"""Searches for the threshold and weights with the greatest utility."""
