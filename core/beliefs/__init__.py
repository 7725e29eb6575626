"""What people believe of a rule, and the move that follows from a belief."""
