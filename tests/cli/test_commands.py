"""`normalize`, `lower` and `run`: their flags, their files and their errors."""

import json
import os
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pytest
from stickwise import dialects

SOFTMAX = "softmax.ttir --layout 'x=M, N @ stick' --layout 'y=M, N @ stick' --grid 4 --bind M=21 --bind N=100"
X = np.random.default_rng(3).standard_normal((21, 100)).astype(np.float16)
WEIGHTS = np.exp(X.astype(np.float64))
ANSWER = WEIGHTS / WEIGHTS.sum(1, keepdims=True)

MISTYPED = """\
func.func @f(%x: tensor<4xf32>) -> tensor<4xf16> {
  %y = arith.addf %x, %x : tensor<4xf16>
  return %y : tensor<4xf16>
}
"""

TWO_FUNCTIONS = """
func.func private @double(%x: tensor<8xi32>) -> tensor<8xi32> {
  %y = arith.addi %x, %x : tensor<8xi32>
  return %y : tensor<8xi32>
}
func.func @quadruple(%x: tensor<8xi32>) -> tensor<8xi32> {
  %y = call @double(%x) : (tensor<8xi32>) -> tensor<8xi32>
  %z = call @double(%y) : (tensor<8xi32>) -> tensor<8xi32>
  return %z : tensor<8xi32>
}
func.func @square(%x: tensor<8xi32>) -> tensor<8xi32> {
  %y = arith.muli %x, %x : tensor<8xi32>
  return %y : tensor<8xi32>
}
"""


def softmax_of(stickwise, program, x=X):
    np.savez("in.npz", x=x, y=np.zeros_like(X))
    stickwise(f"run {program} --inputs in.npz --outputs out.npz")
    return np.load("out.npz")["arg1"]


@pytest.mark.parametrize("form", ["", "--print-generic"])
@pytest.mark.parametrize("verb", ["normalize", "lower"])
def test_an_emitted_file_runs_alone(stickwise, verb, form):
    assert stickwise(f"{verb} {SOFTMAX} {form} -o program.mlir").out == ""
    assert ('"func.func"' in Path("program.mlir").read_text()) == bool(form)
    os.remove("softmax.ttir")
    np.testing.assert_allclose(softmax_of(stickwise, "program.mlir"), ANSWER, rtol=1e-3)


def test_standard_input_gives_what_the_file_gives(stickwise):
    assert stickwise("normalize -", Path("mlp.mlir").read_text()).out == stickwise("normalize mlp.mlir").out


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: "\ufeff" + text,
        lambda text: text.replace("  ", "\t"),
        lambda text: text.replace("\n", " // } tt.return größe\n"),
        lambda text: f"module {{\n{text}}}",
    ],
    ids=["crlf", "bom", "tabs", "comments", "wrapper"],
)
def test_files_as_people_save_them(stickwise, resave):
    clean = stickwise(f"normalize {SOFTMAX}").out
    Path("softmax.ttir").write_bytes(resave(Path("softmax.ttir").read_text()).encode())
    assert stickwise(f"normalize {SOFTMAX}").out == clean


@pytest.mark.parametrize("x", [np.asfortranarray(X), X.astype(">f2")], ids=["fortran", "big-endian"])
def test_arrays_as_people_save_them(stickwise, x):
    np.testing.assert_allclose(softmax_of(stickwise, SOFTMAX, x), ANSWER, rtol=1e-3)


@pytest.mark.parametrize(("name", "answer"), [("quadruple", 12), ("square", 9)])
def test_function_chooses_the_entry(stickwise, name, answer):
    stickwise(f"lower - --function {name} -o program.mlir", TWO_FUNCTIONS)
    np.savez("in.npz", arg0=np.full(8, 3, np.int32))
    stickwise("run program.mlir --inputs in.npz --outputs out.npz")
    assert np.load("out.npz")["result0"].tolist() == [answer] * 8


def test_run_summarizes_reports_and_traces(stickwise):
    stickwise(f"lower {SOFTMAX} -o program.mlir")
    summary = stickwise("run program.mlir --report report.json --trace trace.json").out
    report = json.loads(Path("report.json").read_text())
    assert f"{report['cycles']:,} (modelled)" in summary
    assert f"{report['memory_bytes']:,} bytes" in summary
    assert "roofline" in summary
    assert max(report["busy"], key=report["busy"].get) in summary
    spans = [
        event for event in json.loads(Path("trace.json").read_text())["traceEvents"] if event["ph"] == "X"
    ]
    assert spans
    assert all(span["dur"] >= 0 for span in spans)


def test_a_report_on_standard_output_is_nothing_but_json(stickwise):
    assert json.loads(stickwise("run mlp.mlir --report -").out)["memory_bytes"] > 0


def test_only_dataflow_has_a_trace(stickwise):
    assert "stickwise lower" in stickwise("run mlp.mlir --trace trace.json", expect=1).err
    assert not Path("trace.json").exists()


def test_the_seed_chooses_the_data(stickwise):
    def result(seed):
        assert stickwise(f"run mlp.mlir -q --seed {seed} --outputs out.npz").out == ""
        return np.load("out.npz")["result0"].tobytes()

    assert result(1) == result(1) != result(2)


def test_an_error_shows_its_line_with_a_caret(stickwise):
    first, line, caret, *_ = stickwise("normalize -", MISTYPED, expect=1).err.splitlines()
    assert first.startswith("<stdin>:2:19: error: ")
    assert line == MISTYPED.splitlines()[1]
    assert caret == " " * 18 + "^"


def test_an_error_shows_the_python_line(stickwise):
    Path("kernel.py").write_text("def kernel(p):\n    old = tl.atomic_add(p, 1)\n")
    Path("kernel.ttir").write_text("""tt.func @kernel(%p: !tt.ptr<i32>, %one: i32) {
  %old = "tt.atomic_rmw"(%p, %one) {atomic_rmw_op = 4 : i32, scope = 1 : i32, sem = 4 : i32} : (!tt.ptr<i32>, i32) -> i32 loc("kernel.py":2:11)
  tt.return
}""")
    lines = stickwise("normalize kernel.ttir", expect=1).err.splitlines()
    assert lines[0].startswith("kernel.ttir:2:10: error: ")
    assert "tt.atomic_rmw" in lines[0]
    assert lines[3].startswith("kernel.py:2:11: note: ")
    assert lines[4:] == ["    old = tl.atomic_add(p, 1)", " " * 10 + "^"]


def test_an_error_passes_no_escape_sequence_to_the_terminal(stickwise):
    assert "\x1b" not in stickwise("normalize mlp.mlir --layout '\x1b[2J=M, N @ stick'", expect=1).err


def test_a_file_name_need_not_be_utf8(stickwise):
    name = os.fsdecode(b"caf\xe9.mlir")
    Path(name).write_text(MISTYPED)
    assert stickwise(f"normalize {name}", expect=1).err.startswith("caf\ufffd.mlir:2:19: error: ")


def test_a_failure_leaves_the_old_output(stickwise):
    Path("out.mlir").write_text("old")
    before = sorted(os.listdir())
    stickwise("normalize - -o out.mlir", MISTYPED, expect=1)
    stickwise("run softmax.ttir --outputs out.mlir --report new.json", expect=1)
    assert (Path("out.mlir").read_text(), sorted(os.listdir())) == ("old", before)


def test_an_output_keeps_its_link_and_its_mode(stickwise):
    Path("real.mlir").touch(0o600)
    Path("link.mlir").symlink_to("real.mlir")
    stickwise("opt mlp.mlir -o link.mlir")
    assert Path("link.mlir").is_symlink()
    assert "@mlp" in Path("real.mlir").read_text()
    assert Path("real.mlir").stat().st_mode & 0o777 == 0o600


def test_a_pipe_is_written_to_and_not_replaced(stickwise):
    os.mkfifo("pipe")
    reader = os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)
    stickwise("opt mlp.mlir -o pipe")
    assert b"@mlp" in os.read(reader, 1 << 16)
    os.close(reader)


def test_a_file_past_the_limit_is_refused(stickwise, monkeypatch):
    monkeypatch.setattr(dialects, "MAX_FILE_BYTES", 1 << 20)
    assert "limit of 1 MB" in stickwise("normalize -", " " * (3 << 20), expect=1).err


class Trap:
    def __reduce__(self):
        return os.mkdir, ("unpickled",)


def test_inputs_are_never_unpickled(stickwise):
    np.savez("objects.npz", arg0=np.array([Trap()]))
    Path("pickle.npz").write_bytes(pickle.dumps(Trap()))
    assert "cannot load 'arg0'" in stickwise("run mlp.mlir --inputs objects.npz", expect=1).err
    assert "not a .npz" in stickwise("run mlp.mlir --inputs pickle.npz", expect=1).err
    assert not Path("unpickled").exists()


def test_an_array_past_the_limit_is_refused_from_its_header(stickwise):
    with zipfile.ZipFile("huge.npz", "w") as archive, archive.open("arg0.npy", "w") as member:
        header = {"descr": "<f4", "fortran_order": False, "shape": (1 << 20, 1 << 20)}
        np.lib.format.write_array_header_1_0(member, header)
    assert "limit" in stickwise("run mlp.mlir --inputs huge.npz", expect=1).err


@pytest.mark.parametrize(("x", "named"), [(X.astype(np.float32), "float32"), (X[:, :7], "7")])
def test_a_wrong_array_is_named(stickwise, x, named):
    np.savez("in.npz", x=x, y=X)
    first = stickwise(f"run {SOFTMAX} --inputs in.npz", expect=1).err.splitlines()[0]
    assert named in first.partition("error:")[2]


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("normalize absent.mlir", 1, "absent.mlir: error: cannot read: No such file"),
        ("normalize -", 1, "<stdin>:1:1: error: the input is empty"),
        ("normalize .", 1, "cannot read: Is a directory"),
        ("normalize mlp.mlir -o absent/out.mlir", 1, "absent/out.mlir: error: cannot write"),
        ("run mlp.mlir --report absent/r.json", 1, "absent/r.json: error: cannot write"),
        ("run mlp.mlir --inputs absent.npz", 1, "absent.npz: error: cannot read"),
        ("lower mlp.mlir --device absent.mlir", 1, "absent.mlir: error: cannot read"),
        ("normalize mlp.mlir --layout 'z=M, N @ stick'", 1, "bias"),
        ("normalize mlp.mlir --layout 'x=__import__(1)'", 1, "mlp.mlir:2:"),
        ("normalize mlp.mlir --function other", 1, "mlp"),
        ("normalize mlp.mlir --layout 'x=M, N @ stick' --layout 'x=M @ stick, N'", 2, "x is given twice"),
        ("normalize mlp.mlir --layout x", 2, "expected ARG=SPEC"),
        ("normalize softmax.ttir --bind M=many", 2, "'many' is not a number"),
        ("normalize softmax.ttir --grid 0", 2, "expected positive sizes"),
        ("lower mlp.mlir --allow-any-stick", 2, "unrecognized arguments"),
    ],
)
def test_a_bad_command_line(stickwise, line, status, message):
    outcome = stickwise(line, expect=status)
    assert message in outcome.err
    assert outcome.out == ""


def test_version_names_mlir(stickwise):
    assert "MLIR 22.1.8" in stickwise("--version").out


@pytest.mark.parametrize("verb", ["normalize", "lower", "run", "check", "explain", "opt"])
def test_help_has_examples(stickwise, verb):
    assert f"examples:\n  stickwise {verb} " in stickwise(f"{verb} --help").out
