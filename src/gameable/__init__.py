"""Agent-based simulation of strategic classification, on Mesa.

Names are imported on first use, so that `gameable --help` need not wait for Mesa or scikit-learn.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gameable.agents.individuals import BehavioralPerceiver as BehavioralPerceiver
    from gameable.agents.individuals import FirstMover as FirstMover
    from gameable.agents.individuals import Imitator as Imitator
    from gameable.agents.individuals import Individual as Individual
    from gameable.agents.institution import Institution as Institution
    from gameable.batch.audit.audit import audit as audit
    from gameable.batch.bias import bias_effect as bias_effect
    from gameable.batch.calibration.calibrate import calibrate as calibrate
    from gameable.batch.classifier.classifier import StrategicClassifier as StrategicClassifier
    from gameable.batch.exposure.exposure import exposure as exposure
    from gameable.batch.monitoring.monitor import monitor as monitor
    from gameable.batch.papers.reproduce import reproduce as reproduce
    from gameable.batch.policy.optimize import optimize as optimize
    from gameable.batch.run import run as run
    from gameable.batch.sensitivity.indices import sensitivity as sensitivity
    from gameable.batch.sweep.sweep import sweep as sweep
    from gameable.core.beliefs.belief import Belief as Belief
    from gameable.core.errors import IdleParameterWarning as IdleParameterWarning
    from gameable.core.errors import InputError as InputError
    from gameable.core.moves.move import Move as Move
    from gameable.core.rules.linear import LinearRule as LinearRule
    from gameable.core.rules.rule import Rule as Rule
    from gameable.model.model import StrategicModel as StrategicModel

_HOMES = {
    "BehavioralPerceiver": "agents.individuals",
    "Belief": "core.beliefs.belief",
    "FirstMover": "agents.individuals",
    "IdleParameterWarning": "core.errors",
    "Imitator": "agents.individuals",
    "Individual": "agents.individuals",
    "InputError": "core.errors",
    "Institution": "agents.institution",
    "LinearRule": "core.rules.linear",
    "Move": "core.moves.move",
    "Rule": "core.rules.rule",
    "StrategicClassifier": "batch.classifier.classifier",
    "StrategicModel": "model.model",
    "audit": "batch.audit.audit",
    "bias_effect": "batch.bias",
    "calibrate": "batch.calibration.calibrate",
    "exposure": "batch.exposure.exposure",
    "monitor": "batch.monitoring.monitor",
    "optimize": "batch.policy.optimize",
    "reproduce": "batch.papers.reproduce",
    "run": "batch.run",
    "sensitivity": "batch.sensitivity.indices",
    "sweep": "batch.sweep.sweep",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("gameable")
    if name not in _HOMES:
        raise AttributeError(f"module 'gameable' has no attribute {name!r}")
    return getattr(import_module(f"gameable.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
