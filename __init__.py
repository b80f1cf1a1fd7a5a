"""Certified feature maps, deficiencies and rate-distortion bounds for finite alphabets."""

from lecam import learn as learn
from lecam.core import pickles as _pickles
from lecam.core.divergences import Alpha, Divergence
from lecam.core.errors import ConvergenceWarning, InputError, SolverError
from lecam.core.losses import (
    InformationLoss,
    KernelLoss,
    Loss,
    LossStructure,
    ProperLoss,
    SquaredError,
    TiltedLoss,
)
from lecam.core.pickles import _rebuild as _rebuild
from lecam.formats import upgrades as _upgrades
from lecam.problems.decisions.assessment import Assessment, assess_features
from lecam.problems.decisions.minimax.measure import MinimaxRisk, minimax_risk
from lecam.problems.decisions.repetition import repeated
from lecam.problems.decisions.risk import (
    BayesAct,
    bayes_act,
    bayes_risk,
    feature_gap,
    information,
    regret,
)
from lecam.problems.deficiency.comparison import (
    BlackwellOrder,
    Comparison,
    SufficientStatistic,
    blackwell_order,
    compare_experiments,
    sufficient_statistic,
)
from lecam.problems.deficiency.measure import Deficiency, deficiency, feature_deficiency
from lecam.problems.deficiency.tradeoff import TradeoffCurve, tradeoff_curve
from lecam.problems.exact.proof import Proof, verify
from lecam.problems.features.bottleneck import (
    Bottleneck,
    BottleneckCurve,
    bottleneck,
    bottleneck_curve,
)
from lecam.problems.features.learning import feature_path, learn_features
from lecam.problems.features.quantising import Quantisation, quantise
from lecam.problems.features.reconstruction import (
    Chain,
    Reconstruction,
    hellman_raviv_bound,
    reconstruction,
    reconstruction_regret,
)
from lecam.problems.features.reconstruction_search import learn_chain, learn_reconstruction
from lecam.problems.features.results import DeficiencyFloor, FeatureMap, FeaturePath, GapFloor
from lecam.problems.information.bound import DistortionBound, distortion_bound
from lecam.problems.information.capacity import Capacity, CapacityCurve, capacity, capacity_curve
from lecam.problems.information.curve import RateDistortionCurve, rate_distortion_curve
from lecam.problems.information.rate_distortion import RateDistortion, rate_distortion
from lecam.problems.information.unique import UniqueInformation, unique_information
from lecam.problems.modal.feature_scores import HScoreBounds, error_exponent_metric, h_score_bounds
from lecam.problems.modal.h_score import (
    HScore,
    HScoreAccumulator,
    SmallSampleWarning,
    aic_h_score,
    h_score,
    two_sided_h_score,
)
from lecam.problems.modal.layers import (
    HiddenLayer,
    SoftmaxLayer,
    backward_projection,
    forward_projection,
    hidden_layer,
    softmax_layer,
)
from lecam.problems.modal.modes import Modes, modes

__all__ = [
    "Alpha",
    "Assessment",
    "BayesAct",
    "BlackwellOrder",
    "Bottleneck",
    "BottleneckCurve",
    "Capacity",
    "CapacityCurve",
    "Chain",
    "Comparison",
    "ConvergenceWarning",
    "Deficiency",
    "DeficiencyFloor",
    "DistortionBound",
    "Divergence",
    "FeatureMap",
    "FeaturePath",
    "GapFloor",
    "HScore",
    "HScoreAccumulator",
    "HScoreBounds",
    "HiddenLayer",
    "InformationLoss",
    "InputError",
    "KernelLoss",
    "Loss",
    "LossStructure",
    "MinimaxRisk",
    "Modes",
    "Proof",
    "ProperLoss",
    "Quantisation",
    "RateDistortion",
    "RateDistortionCurve",
    "Reconstruction",
    "SmallSampleWarning",
    "SoftmaxLayer",
    "SolverError",
    "SquaredError",
    "SufficientStatistic",
    "TiltedLoss",
    "TradeoffCurve",
    "UniqueInformation",
    "aic_h_score",
    "assess_features",
    "backward_projection",
    "bayes_act",
    "bayes_risk",
    "blackwell_order",
    "bottleneck",
    "bottleneck_curve",
    "capacity",
    "capacity_curve",
    "compare_experiments",
    "deficiency",
    "distortion_bound",
    "error_exponent_metric",
    "feature_deficiency",
    "feature_gap",
    "feature_path",
    "forward_projection",
    "h_score",
    "h_score_bounds",
    "hellman_raviv_bound",
    "hidden_layer",
    "information",
    "learn_chain",
    "learn_features",
    "learn_reconstruction",
    "minimax_risk",
    "modes",
    "quantise",
    "rate_distortion",
    "rate_distortion_curve",
    "reconstruction",
    "reconstruction_regret",
    "regret",
    "repeated",
    "softmax_layer",
    "sufficient_statistic",
    "tradeoff_curve",
    "two_sided_h_score",
    "unique_information",
    "verify",
]
_pickles.publish("lecam")
_upgrades.open_old_pickles()
