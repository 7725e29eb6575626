"""A later table of applications, read and checked against the scenario's."""

from gameable.batch.later.reading import Later, first_rule, read_later

__all__ = ["Later", "first_rule", "read_later"]
