"""How a person responds: costs, moves, beliefs and the best response."""
