"""Reading a table of applicants, inferring its features and checking it."""
