"""Reading a points table."""
