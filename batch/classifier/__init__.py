"""A scikit-learn classifier that is fitted for the response to it."""
