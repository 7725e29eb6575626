"""Running a scenario over many settings and replicates."""
