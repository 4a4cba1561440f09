"""IRM on Colored MNIST, with the recipe of its authors' code.

We tuned nothing. The authors chose these settings by accuracy on the reversed environment, so
the rows for the last step are an oracle's.
"""

from udg_tutorial.data.augment import NO_AUGMENTATION
from udg_tutorial.data.colored_mnist import TARGET, colored_mnist
from udg_tutorial.experiments.dg_study import DgStudy
from udg_tutorial.experiments.experiment import EVERY_METHOD, Scale, Variant

RECIPE = {
    "steps": 501,
    "batch_size": 50_000,
    "learning_rate": 4.9e-4,
    "schedule": "constant",
    "weight_decay": 0.0,
    "l2": 1.108e-3,
    "single_logit": True,
    "augmentation": NO_AUGMENTATION,
}
PENALTY = {"penalty_weight": 91_257.0, "anneal": 190 / 501, "estimator": "square"}

COLORED_MNIST = DgStudy(
    name="colored-mnist",
    summary="IRM and ERM on Colored MNIST, at the last step and by source validation",
    variants={"erm": Variant("erm"), "irm": Variant("irm")},
    targets=(TARGET,),
    seeds=(0, 1, 2),
    scales={"small": Scale("mlp", 14, {EVERY_METHOD: RECIPE, "irm": PENALTY})},
    make_split=lambda task, size: colored_mnist("mnist", task.seed),
    both_rules=True,
)
