"""Any classifier as a rule, and the explanations that people get of it."""
