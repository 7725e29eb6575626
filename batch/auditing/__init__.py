"""The analyses that make up an audit."""
