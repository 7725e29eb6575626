"""How a rule is gamed once it is explained, by whom, and what to change."""
