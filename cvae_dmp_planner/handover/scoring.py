"""Errors of a policy and of the baselines against the recorded robot paths."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np

from cvae_dmp_planner.errors import InvalidRequestError
from cvae_dmp_planner.handover import baselines
from cvae_dmp_planner.handover.handover_settings import HandoverSettings
from cvae_dmp_planner.handover.policy import HandoverPolicy
from cvae_dmp_planner.handover.recording import Handover
from cvae_dmp_planner.handover.trials import Trials
from cvae_dmp_planner.settings import load_settings

SAMPLE_COUNT = 10
POLICY_NAME = "LSTM-cVAE"
BASELINES = {
    "mean trajectory": baselines.fit_mean_trajectory,
    "attractor": baselines.fit_attractor,
    "ridge regression": baselines.fit_ridge_regression,
}
ERROR_NAMES = ("path", "final", "later")


def hold_out(handovers: Sequence[Handover], pairs: Iterable[str]) -> tuple[list[Handover], list[Handover]]:
    """Split `handovers` into those of all other pairs and those of `pairs`."""
    known_pairs, held_out_pairs = dict.fromkeys(handover.pair for handover in handovers), set(pairs)
    if unknown := sorted(held_out_pairs - known_pairs.keys()):
        raise InvalidRequestError(f"there is no pair {unknown[0]!r}; the pairs are {', '.join(known_pairs)}")
    return [h for h in handovers if h.pair not in held_out_pairs], [
        h for h in handovers if h.pair in held_out_pairs
    ]


def evaluate_handover(policy: HandoverPolicy, handovers: Sequence[Handover]) -> dict[str, Any]:
    """Return a JSON-serializable report of mean errors in m on the pairs that `policy` was not trained on.

    The baselines are fitted on its training handovers, and omitted if `handovers` contains none of those.
    """
    training = [handover for handover in handovers if handover.fingerprint in policy.training_fingerprints]
    _, held_out = hold_out(handovers, {h.pair for h in handovers} - {h.pair for h in training})
    if not held_out:
        raise InvalidRequestError(
            "the model has learned from every pair given; hold out at least one in training"
        )
    trials, settings = Trials(held_out), load_settings().get_section(HandoverSettings)
    limits = (settings.handover_max_speed, settings.handover_max_acceleration)
    methods = {name: fit(Trials(training)) for name, fit in BASELINES.items()} if training else {}
    methods[POLICY_NAME] = partial(trials.create_reactor, policy)
    report: dict[str, Any] = {
        "pairs": list(dict.fromkeys(h.pair for h in held_out)),
        "handovers": len(held_out),
    }
    for condition, applied_limits in (("free", None), ("limited", limits)):
        report[condition] = {
            name: dict(
                zip(
                    ERROR_NAMES,
                    trials.compute_errors(trials.simulate(create_reactor(), 1, applied_limits))
                    .mean(0)
                    .tolist(),
                    strict=True,
                )
            )
            for name, create_reactor in methods.items()
        }
    return report | {"limits": limits, "samples": score_samples(policy, trials)}


def score_samples(policy: HandoverPolicy, trials: Trials) -> dict[str, float]:
    """Score SAMPLE_COUNT sampled reactions per trial, in m.

    `best_path` and `best_final` are the errors of each trial's sample with the least path error, `mean_path` is
    the path error of all samples, and `spread` is their mean distance from their mean path.
    """
    count = len(trials.handovers)
    paths = np.array(
        [trials.simulate(trials.create_reactor(policy, sample * count)) for sample in range(SAMPLE_COUNT)]
    )
    errors = np.array([trials.compute_errors(path) for path in paths])
    best = errors[errors[..., 0].argmin(0), np.arange(count)].mean(0)
    spread = np.linalg.norm(paths - paths.mean(0), axis=3).mean(0)
    return {
        "best_path": float(best[0]),
        "best_final": float(best[1]),
        "mean_path": float(errors[..., 0].mean()),
        "spread": float(np.average(spread, axis=0, weights=trials.scoring_mask).mean()),
    }


def format_report(report: dict[str, Any]) -> str:
    """Format the result of `evaluate_handover` as a table in cm."""
    speed, acceleration = report["limits"]
    samples = {name: f"{100 * value:.2f}" for name, value in report["samples"].items()}
    lines = [
        f"{report['handovers']} handovers by {', '.join(report['pairs'])}; mean errors in cm",
        f"{'':18}{'no limits':^24}  from rest, {speed:g} m/s, {acceleration:g} m/s^2",
        f"{'':18}" + "    path   final    +1 s" * 2,
    ]
    for name in report["free"]:
        errors = (
            report[condition][name][error] for condition in ("free", "limited") for error in ERROR_NAMES
        )
        lines.append(f"{name:18}" + "".join(f"{100 * error:8.2f}" for error in errors))
    lines.append(
        f"best of {SAMPLE_COUNT} samples: path {samples['best_path']}, final {samples['best_final']}; "
        f"all samples: path {samples['mean_path']}, spread {samples['spread']}"
    )
    return "\n".join(lines)
