"""--rules and --exact."""

import pytest
from command import report, run

TWICE = "input x: f32[64]; a = relu(x); y = relu(a); output y"
SCALED = """input x: f32[8,16]; const w: f32[32,16] = random(1); l = linear(x, w)
m = mul(l, other=0.3); y: f32[8,32] = "my.op"(m); output y"""


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_applies_and_names_the_rules_of_several_files(tmp_path, encoding):
    (tmp_path / "m.tg").write_text(TWICE.replace("output y", "n = neg(y); z = abs(n); output z"))
    twice = "rules 1\r\nrule twice exact\r\n  relu(relu(x))\r\n  => relu(x)  # Größe\r\n"
    (tmp_path / "a.rules").write_bytes(twice.encode(encoding))
    (tmp_path / "b.rules").write_text("rule size exact abs(neg(x)) => abs(x)")
    done = run("--rules", "a.rules", "--rules", "b.rules", "m.tg", "--explain", "--verify")
    assert "  twice\n" in done.stdout
    assert "  size\n" in done.stdout
    assert "Verified: the same bits" in done.stdout


def test_a_false_rule_stops_the_run(tmp_path):
    (tmp_path / "m.tg").write_text(TWICE)
    (tmp_path / "my.rules").write_text("\nrule wishful exact relu(x) => x\n")
    done = run("m.tg", "--rules", "my.rules", "-o", "out.tg", status=1)
    assert "my.rules:2:6: the rule `wishful` is false: with x: f32" in done.stderr
    assert not (tmp_path / "out.tg").exists()
    assert "none.rules" in run("m.tg", "--rules", "none.rules", status=1).stderr


def test_rounding_is_on_unless_exact(tmp_path):
    (tmp_path / "m.tg").write_text(SCALED)
    assert "Verified against float64" in run("m.tg", "--verify").stdout
    rounded, exact = report("m.tg", "--verify"), report("m.tg", "--verify", "--exact")
    assert rounded["rounded"]
    assert "mul" not in rounded["after"]
    assert 0 < rounded["verification"]["changed_float64_error"] < 1e-6
    assert not exact["rounded"]
    assert exact["verification"]["identical"]
