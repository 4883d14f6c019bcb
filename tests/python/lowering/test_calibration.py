"""The tools that time programs and fit profiles. Nothing here asserts a time."""

import subprocess
import sys

import pytest
import tomlkit
import torch

from bench import ranking
from tautomer import _core
from tautomer._calibrate import executorch, lowered, probes, rates
from tautomer._optimizer import Optimizer
from tautomer.executorch import _traces
from tautomer.executorch._runtime import Timing


@pytest.fixture(scope="module")
def softmaxes():
    chosen = [probe for probe in probes.probes("xnnpack") if probe.name == "softmax"]
    profile = tomlkit.parse(_core.profile_text("xnnpack"))
    return executorch.prepare(profile, "xnnpack", chosen, lambda _: None)


def softmax_row(profile):
    (row,) = (row for row in profile["kernel"] if "softmax" in row["ops"])
    return row


def test_known_rates_are_recovered_from_real_probes(softmaxes):
    assert all(nanoseconds > 0 for nanoseconds in executorch.measure(softmaxes[:1]))
    samples = [each.sample for each in softmaxes]
    times = [700 + 0.375 * each.inputs[0].numel() for each in softmaxes]
    for size, count in ((64, 2), (64, 18), (6400, 2), (6400, 18)):
        samples.append(rates.Sample("crossing", {}, (count, size)))
        times.append(5000 + count * (300 + (size > 64) * 0.5 * size))

    ratios = rates.fit(profile := tomlkit.parse(_core.profile_text("xnnpack")), samples, times)

    assert [ratio for _, ratio in ratios] == pytest.approx([1] * len(softmaxes))
    assert softmax_row(profile)["element"] == 0.375
    assert (profile["crossing"]["launch"], profile["crossing"]["byte"]) == (300, 0.5)


def test_a_profile_is_fitted_to_a_devices_files(softmaxes, tmp_path):
    executorch.write(softmaxes, "xnnpack", tmp_path)
    with pytest.raises(ValueError, match=r"lacks 4 ETDump files, such as 000\.etdump"):
        executorch.read("xnnpack", tmp_path)
    for path, each in zip(sorted(tmp_path.glob("*.pte")), softmaxes, strict=True):
        path.with_suffix(".etdump").write_bytes(_traces.record(path.read_bytes(), each.inputs, 3))

    command = [sys.executable, "-m", "tautomer", "calibrate", "xnnpack", "--read", tmp_path]
    subprocess.run([*command, "-o", fitted := tmp_path / "my.toml"], check=True)

    assert Optimizer(fitted, {}).lowering == "xnnpack"
    built_in = softmax_row(tomlkit.parse(_core.profile_text("xnnpack")))["element"]
    assert 0 < softmax_row(tomlkit.parse(fitted.read_text()))["element"] != built_in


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
    pricer = Optimizer("xnnpack", {}).idle()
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
