"""The audit in words, as one page."""
