"""The numerical searches for a best move."""
