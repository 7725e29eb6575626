"""What decides who is accepted, and how it is fitted."""
