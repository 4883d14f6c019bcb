"""The tools that time programs and fit profiles. Nothing here asserts a time."""

import pytest
import tomlkit
import torch
from bench.calibration import fit, lowered, probes, ranking

from tautomer.executorch._runtime import Timing


def test_known_rates_are_recovered_from_real_probes():
    profile = tomlkit.parse((fit.BACKENDS / "xnnpack/profile.toml").read_text())
    chosen = [probe for probe in probes.probes("xnnpack") if probe.name == "softmax"]
    samples = fit.prepare(profile, "xnnpack", chosen)
    assert all(nanoseconds > 0 for nanoseconds in fit.measure(samples[:1]))

    shapes = [probe.inputs[0].shape for probe in chosen]
    times = [700 + 0.375 * shape.numel() for shape in shapes]
    ratios = fit.fit(profile, [sample.features for sample in samples], times)

    assert ratios == pytest.approx([1] * len(samples))
    (row,) = (row for row in profile["kernel"] if "softmax" in row["ops"])
    assert row["element"] == 0.375


@pytest.mark.parametrize(
    ("ratios", "differs"),
    [([1.1] * 7 + [0.5], True), ([0.9] * 8, True), ([1.01] * 8, False), ([0.9, 1.3] * 4, False)],
)
def test_a_ratio_counts_only_beyond_the_noise(ratios, differs):
    drifting = Timing([1.0 + index for index in range(8)])
    other = Timing([a * b for a, b in zip(drifting.samples, ratios, strict=True)])
    assert (other / drifting).differs_from_one == differs


def test_an_optimized_delegate_with_a_scalar_argument_is_priced():
    class Model(torch.nn.Module):
        def forward(self, x):
            return x.sum().clone(), x.mT.neg().mT

    program = torch.export.export(Model(), (torch.randn(4, 6),))
    pricer = lowered.pricer("xnnpack")
    stock, ours = (
        sum(each.cost for each in lowered.lower(program, "xnnpack", within=within).inside(pricer))
        for within in (None, "xnnpack")
    )
    assert 0 < ours < stock


def test_only_pairs_beyond_the_noise_are_ranked():
    def program(cost, seconds):
        return ranking.Program(cost, Timing([seconds * noise for noise in (0.99, 1, 1, 1.01)]))

    programs = [program(10, 1.0), program(12, 1.01), program(11, 2.0)]
    assert ranking.verdicts(programs) == [True, False]
