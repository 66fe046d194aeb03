"""The paper's 3-D GAN."""

from nisure.power.generators.mlp import MLPGAN


class ICWGAN(MLPGAN):
    name = "icwgan"
