"""Learning people's behaviour from a later table."""
