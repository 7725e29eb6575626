"""Chosen people who face a chosen scorecard, in the setting of Ebrahimi et al."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from gameable.batch.run import simulate
from gameable.model.scenario import prepare


class Response(NamedTuple):
    end: np.ndarray
    step: np.ndarray
    moved: np.ndarray
    accepted: np.ndarray
    region: np.ndarray | None


def scenario(start, weights, threshold, qualified=None):
    names = [f"x{place}" for place in range(len(weights))]
    table = pd.DataFrame(np.array(start, dtype=float), columns=names)
    return {
        "data": table.assign(good=np.arange(len(table)) % 2 if qualified is None else qualified),
        "label": "good",
        "favorable": 1,
        "features": dict.fromkeys(names, "fake"),
        "standardize": False,
        "weights": list(weights),
        "threshold": threshold,
        "perceiver_share": 1,
        "benefit": 1e6,
        "fake_cost": 1,
        "detection": 0,
        "feedback_noise": 0,
        "know_decision": False,
    }


def respond(start, weights, threshold, **settings):
    """What the model makes of these people when they are rational, and when they are biased."""
    setup = prepare(None, scenario(start, weights, threshold) | settings)
    responses = []
    for share in (0, 1):
        people = simulate(setup.varied({"perceiver_share": share}), 0).people
        end = people.filter(like="reported_").to_numpy()
        region = people.region.to_numpy(int) if share else None
        moved = (people.action != "stayed").to_numpy()
        responses.append(Response(end, end - np.array(start), moved, people.accepted.to_numpy(), region))
    return responses
