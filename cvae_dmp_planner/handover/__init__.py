"""An LSTM-cVAE that moves the robot towards an offered hand, learned from recorded handovers."""

from cvae_dmp_planner.handover.handover_reader import load_handovers
from cvae_dmp_planner.handover.policy import HandoverPolicy
from cvae_dmp_planner.handover.policy_training import train_handover
from cvae_dmp_planner.handover.recording import Handover
from cvae_dmp_planner.handover.scoring import evaluate_handover, hold_out
from cvae_dmp_planner.handover.synthetic import synthetic_handovers
from cvae_dmp_planner.handover.training_options import TrainingOptions

__all__ = [
    "Handover",
    "HandoverPolicy",
    "TrainingOptions",
    "evaluate_handover",
    "hold_out",
    "load_handovers",
    "synthetic_handovers",
    "train_handover",
]
