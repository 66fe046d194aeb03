"""The tuned networks and steps against plain PyTorch."""

import copy
from dataclasses import replace

import numpy as np
import pytest
import torch

from nisure.power.generators import icwgan, mlp
from nisure.power.generators.networks.critic import backpropagate
from nisure.power.generators.networks.dense import ResidualMaker, dense_critic
from nisure.power.generators.networks.game import Game
from nisure.power.generators.networks.volume import VolumeMaker, from_phases, to_phases, volume_critic
from nisure.power.generators.recipe import Penalty
from tests.power.generators.plain import PlainCritic, PlainLoop, PlainMaker, critic_losses

SHAPE, RECIPE = (8, 16, 8), replace(icwgan.DEFAULT, width=4, batch_size=6)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def data(*shape):
    conditions = torch.cat([torch.ones(12, 1), torch.rand(12, 2).round()], dim=1)
    return torch.randn(12, *shape).clamp(-4, 4), conditions


def by_phase(kernel):
    """A kernel of 4 on one channel, as a kernel of 2 on its 8 phases."""
    return kernel.reshape(-1, 2, 2, 2, 2, 2, 2).permute(0, 2, 4, 6, 1, 3, 5).reshape(-1, 8, 2, 2, 2)


@torch.no_grad()
def tuned_copies(plain_maker, plain_critic, inside):
    maker, critic = VolumeMaker(inside, 3, RECIPE), volume_critic(SHAPE, 3, 4, as_in_paper=False)
    kernels = [layer.weight for layer in (*plain_maker.layers, *plain_critic.layers)]
    kernels[2:4] = by_phase(kernels[2]).transpose(0, 1).flip(2, 3, 4), by_phase(kernels[3])
    tables = [bias.table.normal_() for bias in (*plain_maker.biases, *plain_critic.biases)]
    tables[2] = to_phases(tables[2][:, 0])
    for layer, kernel, table in zip((*maker.layers, maker.last, *critic.layers), kernels, tables, strict=True):
        layer.weight.copy_(kernel)
        layer.biases.copy_(table.movedim(1, -1).flatten(1))
    maker.dense.weight.copy_(plain_maker.dense.weight.view(16, 2, -1).transpose(0, 1).flatten(0, 1))
    critic.read_out.copy_(plain_critic.read_out.weight.view(3, 16, 2).transpose(1, 2).flatten(1))
    return maker, critic


def test_steps_of_the_3d_gan_are_those_of_the_plain_loop(rng):
    inside, (codes, conditions) = rng.random(SHAPE) > 0.2, data(*SHAPE)
    plain = PlainLoop(PlainMaker(inside, 3, width=4), PlainCritic(SHAPE, 3, width=4))
    tuned = tuned_copies(plain.maker, plain.critic, inside)
    for network in (plain.maker, plain.critic, *tuned):  # Adam magnifies single precision's rounding
        network.double()
    game = Game(*tuned, codes.double(), conditions.double(), RECIPE)
    for index in range(4):
        real, given, noise, shares = game.batch(np.random.default_rng(index))
        expected = plain.step(from_phases(real)[:, None], given, noise, shares)
        torch.testing.assert_close(game.step(index, np.random.default_rng(index)), expected)
    made = from_phases(game.maker(noise, given))
    torch.testing.assert_close(made, plain.maker(noise, given)[:, 0])


@pytest.mark.parametrize("kind", ["dense", "volume", "paper"])
def test_the_critics_gradient_is_that_of_double_backpropagation(kind):
    codes, conditions = data(5) if kind == "dense" else data(*SHAPE)
    codes = codes if kind == "dense" else to_phases(codes)
    critic = dense_critic(5, 3, 7) if kind == "dense" else volume_critic(SHAPE, 3, 4, as_in_paper=kind == "paper")
    oracle, (real, fake), conditions = copy.deepcopy(critic), codes.chunk(2), conditions[:6]
    distance, penalty = critic_losses(oracle, real, fake, torch.full([6], 0.3), conditions)
    (3 * penalty - distance).backward()
    if kind == "paper":
        losses = backpropagate(lambda each: critic(each, conditions), real, fake, fake.lerp(real, 0.3), Penalty(3))
    else:
        losses = critic.set_gradients(real, fake, fake.lerp(real, 0.3), conditions, Penalty(3))
    torch.testing.assert_close(losses, (distance, penalty))
    for own, expected in zip(critic.parameters(), oracle.parameters(), strict=True):
        torch.testing.assert_close(own.grad, expected.grad, atol=1e-5, rtol=1e-3)


@pytest.mark.parametrize("as_in_paper", [False, True])
def test_a_step_in_mixed_precision_is_close_to_one_in_full(as_in_paper):
    maker, critic = VolumeMaker(np.ones(SHAPE, bool), 3, RECIPE), volume_critic(SHAPE, 3, 4, as_in_paper=as_in_paper)
    full = Game(maker, critic, *data(*SHAPE), RECIPE)
    mixed = copy.deepcopy(full)
    mixed.is_mixed = True
    losses = [game.step(0, np.random.default_rng(0)) for game in (mixed, full)]
    torch.testing.assert_close(*losses, atol=0.03, rtol=0.1)
    assert not torch.equal(*losses)


def test_the_dense_maker_starts_as_the_additive_gaussian():
    conditions = torch.tensor([[1.0, 0, 1], [1, 1, 0]]).repeat(100, 1)
    codes = torch.randn(200, 3) @ torch.randn(3, 3) * (1 + conditions[:, 1:2]) + 4 * conditions[:, 1:2]
    maker = ResidualMaker(3, 3, mlp.DEFAULT)
    maker.start_from(codes, conditions)
    given = conditions[1:2].expand(20_000, -1)
    made = maker.unpacked(maker(torch.randn(20_000, mlp.DEFAULT.noise_size), given), given)
    torch.testing.assert_close(made.mean(dim=0), codes[1::2].mean(dim=0), atol=0.15, rtol=0)
    torch.testing.assert_close(made.std(dim=0), codes[1::2].std(dim=0), atol=0, rtol=0.05)
    torch.testing.assert_close(made.T.corrcoef(), codes[1::2].T.corrcoef(), atol=0.15, rtol=0)


def test_the_one_sided_penalty_counts_long_gradients_only():
    (codes, conditions), critic, penalty = data(5), dense_critic(5, 3, 7), Penalty(3, one_sided=True)
    (slopes,) = torch.autograd.grad(critic(codes.requires_grad_(), conditions).sum(), codes)
    lengths = slopes.norm(dim=1) / slopes.norm(dim=1).mean()
    critic.read_out.data /= slopes.norm(dim=1).mean()
    oracle, batch = copy.deepcopy(critic), (codes.detach() + 1, codes.detach() - 1, codes.detach())
    backpropagate(lambda each: oracle(each, conditions), *batch, penalty)
    _, cost = critic.set_gradients(*batch, conditions, penalty)
    torch.testing.assert_close(cost, (lengths[lengths > 1] - 1).square().sum() / 12)
    torch.testing.assert_close(*([each.grad for each in network.parameters()] for network in (critic, oracle)))
