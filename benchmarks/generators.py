"""A training step of the default 3-D GAN against the same networks in a plain PyTorch loop. One thread each.

The box of 16 is that of the Woo maps at 12 mm, and that of 24 is the default's largest. A test shows that the two
loops take the same steps.
"""

import numpy as np
import torch

from benchmarks.measure import ratio, seconds
from nisure.power.generators.icwgan import DEFAULT
from nisure.power.generators.networks.game import Game
from nisure.power.generators.networks.volume import VolumeMaker, volume_critic
from nisure.runtime.chunks import library_threads
from tests.power.generators.plain import PlainCritic, PlainLoop, PlainMaker
from validation.rates import show

N_MAPS, N_CONDITIONS, N_STEPS, N_ROUNDS = 160, 5, 5, 6


def compare(side):
    inside, size, rng = np.ones([side] * 3, bool), DEFAULT.batch_size, np.random.default_rng(0)
    codes, conditions = torch.randn(N_MAPS, *inside.shape), torch.rand(N_MAPS, N_CONDITIONS).round()
    critic = volume_critic(inside.shape, N_CONDITIONS, DEFAULT.width, as_in_paper=False)
    game = Game(VolumeMaker(inside, N_CONDITIONS, DEFAULT), critic, codes, conditions, DEFAULT)
    plain = PlainLoop(PlainMaker(inside, N_CONDITIONS), PlainCritic(inside.shape, N_CONDITIONS))

    def ours():
        for index in range(N_STEPS):
            game.step(index, rng)

    def peer():
        for rows in torch.randint(N_MAPS, (N_STEPS, size)):
            plain.step(codes[rows, None], conditions[rows], torch.randn(size, DEFAULT.noise_size), torch.rand(size))

    # In turns, so that other load on the machine falls on both.
    peer_time, our_time = np.min([[seconds(peer, 1), seconds(ours, 1)] for _ in range(N_ROUNDS)], axis=0) / N_STEPS
    return {
        "grid": " x ".join([str(side)] * 3),
        "plain loop, ms a step": f"{1000 * peer_time:.0f}",
        "nisure, ms a step": f"{1000 * our_time:.0f}",
        "ratio": ratio(peer_time / our_time, 2),
    }


if __name__ == "__main__":
    torch.manual_seed(0)
    with library_threads(1):
        show([compare(16), compare(24)])
