"""The parts of a sweep: planning, engines, workers and storage."""
