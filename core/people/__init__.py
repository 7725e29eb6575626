"""People as arrays: who they are, their coordinates and their ties."""
