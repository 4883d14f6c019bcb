"""optimize-egraph, as a user runs it."""

import gzip
import json
import os
import pty
import resource
import shutil
import signal
import subprocess
import zipfile
from pathlib import Path

import pytest
from command import BLOCK, PROGRAM, SWIN, report, run

PROFILE = """version = 1
name = "größe"
[[kernel]]
ops = ["*"]
"""


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def error(*arguments, status=1, **options):
    """The one line that a failing run prints. It must leave the folder as it was."""
    before = {path: path.read_bytes() for path in Path().iterdir() if path.is_file()}
    done = run(*arguments, status=status, **options)
    assert {path: path.read_bytes() for path in Path().iterdir() if path.is_file()} == before
    assert done.stdout == ""
    (line,) = done.stderr.splitlines()
    return line


def test_optimizes_verifies_and_reports():
    done = run(BLOCK, "-o", "out.tg", "--report", "report.json", "--verify")
    assert "permute" not in Path("out.tg").read_text()
    assert ["permute", "2", "0"] in [line.split()[:3] for line in done.stdout.splitlines()]
    assert "Verified: the same bits" in done.stdout
    facts = json.loads(Path("report.json").read_text())
    assert facts["cost_after"] < facts["cost_before"]
    assert (facts["proven_optimal"], facts["stop_reason"]) == (True, "saturated")
    assert facts["seconds"] > 0
    assert facts["verification"]["identical"]


def test_a_real_model_gives_the_same_bytes_each_time_and_gains_nothing_again():
    first = report(SWIN, "-o", "a.pt2", "--verify")
    run(SWIN, "-o", "b.pt2")
    assert Path("a.pt2").read_bytes() == Path("b.pt2").read_bytes()
    assert first["verification"]["identical"]
    again = report("a.pt2")
    assert again["cost_after"] == again["cost_before"] < first["cost_before"]


def test_any_input_can_be_written_as_text():
    run(SWIN, "-o", "swin.tg", "--no-optimize")
    assert run("swin.tg", "-o", "-", "--no-optimize").stdout == Path("swin.tg").read_text()


def test_a_time_limit_still_gives_a_valid_graph():
    facts = report(SWIN, "-o", "out.pt2", "--time-limit", "0", "--verify")
    assert (facts["stop_reason"], facts["proven_optimal"]) == ("time_limit", False)
    assert facts["verification"]["identical"]
    run("out.pt2", "--no-optimize")


def test_lossy_rewrites_are_opt_in_listed_and_measured():
    Path("m.tg").write_text("""
        input x: f32[64, 64]
        q: i16 = quantize(x, scale=0.25); d = dequantize(q, scale=0.25); y = sin(d)
        output y""")
    assert report("m.tg")["lossy"] == []
    facts = report("m.tg", "--allow-lossy", "--verify")
    assert len(facts["lossy"]) == 1
    assert 0.1 < facts["verification"]["max_error"] <= 0.125


def test_verify_says_what_it_could_not_check():
    Path("m.tg").write_text('input x: f32[4]; y: f32[4] = "my\\033[2Jop"(x); output y')
    printed = run("m.tg", "--verify").stdout
    assert "Not checked: opaque operators were replaced by stand-ins: my\\x1b[2Jop" in printed


def test_verify_follows_the_signatures_of_the_profile():
    Path("my.toml").write_text(PROFILE + '[signatures]\n"my.op" = "()->()"\n')
    Path("m.tg").write_text("""
        input x: f32[3, 3]
        p = permute(x, dims=[1, 0]); f: f32[3, 3] = my.op(p); y = permute(f, dims=[1, 0])
        output y""")
    assert "permute" not in run("m.tg", "-b", "my.toml", "--verify", "-o", "-").stdout


def test_help_version_and_back_ends():
    assert "Examples:" in run("--help").stdout
    assert run("--version").stdout.startswith("optimize-egraph 0.")
    names = [line.split()[0] for line in run("--list-backends").stdout.splitlines()]
    assert {"portable", "xnnpack", "qnn", "cadence"} <= set(names)
    for name in names:
        assert report(BLOCK, "--backend", name, "--verify")["backend"] == name


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-32"])
def test_text_files_as_people_save_them(encoding):
    for name, text in [("my grüße.TG", BLOCK.read_text()), ("my grüße.toml", PROFILE)]:
        Path(name).write_bytes(text.strip().replace("\n", " \t\r\n").encode(encoding))
    Path("clean.toml").write_text(PROFILE)
    saved = run("my grüße.TG", "-b", "my grüße.toml", "-o", "-")
    assert saved.stdout == run(BLOCK, "-b", "clean.toml", "-o", "-").stdout
    assert "größe" in saved.stderr


def test_a_model_that_was_zipped_again():
    with zipfile.ZipFile(SWIN) as old, zipfile.ZipFile("z.PT2", "w", zipfile.ZIP_DEFLATED) as new:
        for name in sorted(old.namelist()):
            new.writestr(name, old.read(name))
    assert run("z.PT2", "-o", "-").stdout == run(SWIN, "-o", "-").stdout


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("m.pt2", None, "No such file"),
        ("m.onnx", b"", "the file is empty"),
        ("m.pt2", SWIN.read_bytes()[:50000], "truncated"),
        ("m.pt2", b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        ("m.onnx", SWIN.read_bytes(), "rename it to .pt2"),
        ("m.pt2", gzip.compress(b"model"), "gzip"),
        ("m.onnx", b"\n<!DOCTYPE html><html>", "a web page"),
        ("m.pte", b"\0\0\0\0ET12", "an ExecuTorch program"),
        ("m.txt", b"hello", "the extension must be one of"),
        ("m.tg", b"input x: f32[2]\ny = permute(x, dims=[0, 1])", "2:5: permute of a rank-1"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_input_is_named_for_what_it_is(name, content, cause):
    if content is not None:
        Path(name).write_bytes(content)
    Path("out.tg").write_text("precious")
    line = error(name, "-o", "out.tg")
    assert line.startswith(f"optimize-egraph: {name}:")
    assert cause in line


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ([], 2, "no input file"),
        (["m.tg", "--frobnicate"], 2, "--frobnicate"),
        (["m.tg", "--time-limit", "-1"], 2, "a number of seconds"),
        (["m.tg", "--time-limit", "nan"], 2, "a number of seconds"),
        (["m.tg", "--max-layouts", "0"], 2, "--max-layouts"),
        (["m.tg", "-o", ""], 2, "needs a file name"),
        (["m.tg", "--no-optimize", "--verify"], 2, "excludes"),
        (["m.tg", "--backend", "xnnpak"], 1, "xnnpack"),
        (["m.tg", "-o", "out.pt2"], 1, "cannot be written as .pt2"),
        (["m.tg", "-o", "missing/out.tg", "--report", "r.json"], 1, "there is no folder missing"),
        (["m.tg", "--report", "./m.tg"], 1, "--report needs a file of its own"),
        (["m.tg", "--html", "a", "--dot", "a"], 1, "--dot needs a file of its own"),
        (["m.tg", "-o", "-", "--dot", "-"], 1, "--dot needs a file of its own"),
        (["m.tg", "--report", "."], 1, "it is a folder"),
        (["."], 1, "Is a directory"),
    ],
)
def test_a_bad_command_line(arguments, status, cause):
    shutil.copy(BLOCK, "m.tg")
    assert cause in error(*arguments, status=status)


@pytest.mark.parametrize("model", [BLOCK, SWIN], ids=lambda path: path.suffix)
def test_a_failed_write_loses_nothing_even_in_place(model):
    def fill_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    shutil.copy(model, model.name)
    assert "too large" in error(model.name, "-o", model.name, preexec_fn=fill_disk)


def test_writing_in_place_keeps_links_and_permissions():
    shutil.copy(SWIN, "m.pt2")
    Path("m.pt2").chmod(0o640)
    Path("link.pt2").symlink_to("m.pt2")
    assert run("link.pt2", "-o", "link.pt2", "--quiet").stdout == ""
    run(SWIN, "-o", "expected.pt2")
    assert Path("link.pt2").is_symlink()
    assert Path("m.pt2").read_bytes() == Path("expected.pt2").read_bytes()
    assert Path("m.pt2").stat().st_mode & 0o777 == 0o640


def start(*arguments, **streams):
    # A background job ignores Ctrl-C, and its children would too.
    def hear_interrupts():
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    return subprocess.Popen([PROGRAM, *arguments], preexec_fn=hear_interrupts, **streams)


def test_a_slow_run_shows_progress_on_a_terminal_and_stops_at_ctrl_c():
    os.mkfifo("slow.tg")
    terminal, device = pty.openpty()
    with start("slow.tg", "-o", "out.tg", stderr=device) as process:
        os.close(device)
        shown = b""
        while not shown.endswith(b" s"):
            shown += os.read(terminal, 100)
        process.send_signal(signal.SIGINT)
    os.close(terminal)
    assert shown.startswith(b"\rreading... 1 s")
    assert process.returncode == -signal.SIGINT
    assert os.listdir() == ["slow.tg"]


def test_a_mistyped_flag_gets_a_suggestion():
    assert "did you mean --verify?" in run(BLOCK, "--verfy", status=2).stderr


def test_a_typical_size_changes_the_price_and_not_the_graph(tmp_path):
    path = tmp_path / "dynamic.tg"
    path.write_text("symbol n = 2; input x: f32[n, 4096]; y = relu(x); output y")
    costs = [
        report(path, *size)["cost_before"]
        for size in ((), ("--size", "x.0=200"), ("--size", "n=200"))
    ]
    assert 10 * costs[0] < costs[1] == costs[2]
    assert "symbol n = 2" in run(path, "--size", "n=200", "-o", "-").stdout
    assert "it has x.0 (n)" in run(path, "--size", "m=3", status=1).stderr
    assert "needs a name and a size" in run(path, "--size", "n", status=2).stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_signal_during_the_write_leaves_the_old_file_and_no_other(number):
    Path("model.tg").write_text("const w: f32[8000000] = random(1)\noutput w\n")
    Path("out.tg").write_text("old")
    with start("model.tg", "--no-optimize", "-o", "out.tg") as child:
        files = Path(f"/proc/{child.pid}/fd")
        # The new file has no name, which the kernel shows like this.
        while not any(os.path.realpath(each).endswith("(deleted)") for each in files.iterdir()):
            assert child.poll() is None
        child.send_signal(number)
    assert child.returncode == -number
    assert sorted(os.listdir()) == ["model.tg", "out.tg"]
    assert Path("out.tg").read_text() == "old"
