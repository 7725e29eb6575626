"""Comparing policies under behaviours, on the same people and luck."""
