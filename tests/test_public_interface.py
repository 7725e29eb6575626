"""What programs may rely on. A name may be added to these lists, and never taken away."""

import inspect
import re
import typing
from pathlib import Path

import pytest
import typer

import gameable
from gameable.cli import app
from gameable.core.parameters import ABOUT

FUNCTIONS = {
    "StrategicModel": "setup * rng",
    "audit": "scenario * seed out allow_misleading calibration monitor challengers",
    "bias_effect": "scenario * seed",
    "calibrate": "scenario later * id fit outcomes verified simulations seed workers scheduler out progress",
    "exposure": "scenario * verified seed out progress",
    "monitor": "scenario * later id verified seed out",
    "optimize": "scenario * vary maximize minimize require calibration replicates seed workers scheduler out "
    "progress allow_misleading",
    "reproduce": "* data replicates seed workers out progress",
    "run": "scenario * seed out",
    "sensitivity": "scenario ranges * metric samples replicates seed workers scheduler out progress",
    "sweep": "scenario vary * replicates seed engine workers scheduler out plot progress",
}
CLASSES = {
    "Individual": "step perceive weigh may_act plan advance start real reported feature_names person group "
    "role qualified accepted_before accepted told belief move costs uniform normal vectorized",
    "FirstMover": "",
    "Imitator": "imitate",
    "BehavioralPerceiver": "",
    "Institution": "learn anticipate classify explain detect predict",
    "Belief": "weights threshold shortfall raised",
    "Move": "improve fake",
    "Rule": "score steepness explain shifted accepts",
    "LinearRule": "of in_own_units shifted",
    "StrategicClassifier": "fit predict decision_function utility",
    "InputError": "",
    "IdleParameterWarning": "",
}
RESULTS = {
    "run": "metrics people people_by_round groups rules course parameters seed notes assumptions model "
    "save moves_figure course_figure",
    "sweep": "summary runs failures",
    "optimize": "winner confirmed policies front confirmation plot save",
    "sensitivity": "indices points summary",
    "reproduce": "panels claims",
    "bias_effect": "utilities rational unaware aware regions difference gained lost accepted_sets "
    "unmet_conditions",
    "audit": "findings exposure tables recommended result html save",
    "exposure": "people table fields doors proved notes verified seed admitted at fields_at need_only lie_of "
    "verifying figure save",
    "monitor": "alarm p_value crossed fields groups psi findings notes summary html save scores_figure "
    "cause drift admitted_by_drift verified liar_share files_to_check",
    "calibrate": "estimates draws fits p_value findings notes seed simulations save draws_figure fit_figure "
    "moved drift",
}
COMMANDS = {
    "run": "--set --seed --model --trust-pickle --out",
    "sweep": "--vary --replicates --set --seed --engine --workers --scheduler --plot "
    "--model --trust-pickle --out",
    "reproduce": "--data --replicates --seed --workers --out",
    "sensitivity": "--vary --metric --samples --replicates --set --model --trust-pickle --seed "
    "--workers --scheduler --out",
    "optimize": "--vary --maximize --minimize --require --set --model --trust-pickle --replicates --seed "
    "--calibration --allow-misleading --no-allow-misleading --workers --scheduler --out",
    "init": "--label --favorable --group --set --model --trust-pickle --force --out",
    "exposure": "--label --favorable --model --trust-pickle --verified --set --seed --out",
    "monitor": "--id --verified --set --model --trust-pickle --seed --out",
    "calibrate": "--id --fit --outcomes --verified --simulations --set --model --trust-pickle --seed "
    "--workers --scheduler --out",
    "audit": "--label --favorable --group --model --trust-pickle --set --seed --out "
    "--allow-misleading --no-allow-misleading --calibration --monitor --challenger",
    "serve": "--set --seed --port --host --allow-host --open --no-open",
}
PARAMETERS = """
    preset n_people data label favorable group features standardize label_noise population_seed imitator_share
    perceiver_share imitation prelec_gamma benefit improve_cost cost_ratio fake_cost penalty norm cost_power
    budget budget_on margin know_decision network network_degree homophily groups agent_classes feedback_noise
    detection detection_scale enforce learner favorable_class weights threshold cutoff threshold_shift
    anticipate explanation tp_gain fp_loss holdout rounds retrain_every turnover selective_labels track_people
    test_data outcome cost_spread responsive_share honest_share cost caution reasons peers lottery capacity
    amount currency accepted_leave unfavorable exclude missing_values guessed
    lie_size liar_share liar_risk sample_weight knockouts group_thresholds
"""
METRICS = """
    round tp fp tn fn accuracy institution_utility tp_before fp_before tn_before fn_before accuracy_before
    institution_utility_before delta_tp delta_fp improvement_share movers improvers fakers caught gamed
    gamed_fp welfare social_burden shut_out holdout_utility holdout_utility_before acceptance_gap tpr_gap
    fpr_gap burden_gap bad_rate bad_rate_before checks_cost checks_cost_before recourse_reliability
"""


def test_the_exported_names():
    assert set(gameable.__all__) == {*FUNCTIONS, *CLASSES}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_the_arguments(name):
    positional, keywords = (part.split() for part in FUNCTIONS[name].split("*"))
    found = inspect.signature(getattr(gameable, name)).parameters.values()

    assert [each.name for each in found if each.kind is each.POSITIONAL_OR_KEYWORD] == positional
    assert {each.name for each in found if each.kind is each.KEYWORD_ONLY} == set(keywords)


@pytest.mark.parametrize("name", CLASSES)
def test_the_classes(name):
    assert inspect.isclass(getattr(gameable, name))
    assert set(CLASSES[name].split()) <= set(dir(getattr(gameable, name)))


@pytest.mark.parametrize("name", RESULTS)
def test_the_results(name):
    result = typing.get_type_hints(getattr(gameable, name))["return"]

    assert set(RESULTS[name].split()) <= {*dir(result), *inspect.get_annotations(result)}


@pytest.mark.parametrize("name", [*FUNCTIONS, *CLASSES])
def test_the_reference_lists_every_name_and_describes_every_argument(name):
    public = getattr(gameable, name)
    assert f"::: {public.__module__}.{name}\n" in (Path(__file__).parents[1] / "docs/api.md").read_text(
        "utf-8"
    )
    for argument in FUNCTIONS.get(name, "").replace("*", "").split():
        assert re.search(rf"^(\w+, )*{argument}(, \w+)* : ", inspect.getdoc(public), re.MULTILINE), argument


def test_the_dashboards_component():
    from gameable.views.dashboard.panels import Overview

    assert list(inspect.signature(Overview).parameters) == ["model"]


def test_the_commands():
    found = {
        name: {
            flag for each in command.params for flag in (*each.opts, *each.secondary_opts) if flag[0] == "-"
        }
        for name, command in typer.main.get_command(app).commands.items()
    }

    assert found == {name: set(flags.split()) for name, flags in COMMANDS.items()}


def test_the_parameters_and_metrics():
    assert set(ABOUT) == set(PARAMETERS.split())
    assert set(gameable.run("lending", n_people=20, holdout=0.2).metrics) == set(METRICS.split())
