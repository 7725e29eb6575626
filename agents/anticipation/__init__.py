"""The rule that is best for the Institution once people have responded to it."""
