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
    from gameable.api.running import run as run
    from gameable.core.errors import IdleParameterWarning as IdleParameterWarning
    from gameable.core.errors import InputError as InputError
    from gameable.core.moves import Move as Move
    from gameable.core.perception import Belief as Belief
    from gameable.model.simulation import StrategicModel as StrategicModel

_HOMES = {
    "BehavioralPerceiver": "agents.individuals",
    "Belief": "core.perception",
    "FirstMover": "agents.individuals",
    "IdleParameterWarning": "core.errors",
    "Imitator": "agents.individuals",
    "Individual": "agents.individuals",
    "InputError": "core.errors",
    "Institution": "agents.institution",
    "Move": "core.moves",
    "StrategicModel": "model.simulation",
    "audit": "api.auditing",
    "bias_effect": "api.bias",
    "optimize": "api.optimizing",
    "reproduce": "api.reproducing",
    "run": "api.running",
    "sensitivity": "api.sensitivity",
    "sweep": "api.sweeping",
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
