"""Turning the bytes of a user's file into typed columns."""
