"""A points table as a rule."""
