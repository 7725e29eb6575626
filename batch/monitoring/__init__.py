"""Whether a later table shows that people are responding."""
