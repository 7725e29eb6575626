"""Reading a model: one reader for each format."""
