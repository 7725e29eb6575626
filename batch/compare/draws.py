"""The behaviours that policies are compared under."""

from gameable.batch.calibration.draws import Changes, Draws

__all__ = ["Changes", "Draws"]
