"""Compile time beside xDSL and mlir-opt, and how it grows with the input."""

from collections.abc import Iterator

import models
from measure import STICKWISE, Setup, against, duration, median, table, verdict, worker

CHAIN_LAYOUTS = ("--layout", "x=M @ stick, N", "--layout", "w128_200=K @ stick, N")
_GENERALIZE = "--linalg-generalize-named-ops"
_FUSE = "--linalg-fuse-elementwise-ops"


def _speed(setup: Setup) -> Iterator[list[str]]:
    def peer(tool: str | None, *arguments: object, repeats: int = setup.repeats) -> float | None:
        return None if tool is None else median([tool, *arguments], repeats).seconds

    chain, out = setup.write("chain.mlir", models.chain(3000)), ("-o", setup.folder / "out.mlir")
    ours = median([STICKWISE, "normalize", chain, *CHAIN_LAYOUTS, *out], setup.repeats).seconds
    work = "`stickwise normalize`, 3,000 named ops, whole process"
    xdsl = peer(setup.xdsl_opt, chain, "-p", _GENERALIZE.lstrip("-"), *out)
    yield [work, "xDSL, generalizing only", *against(ours, xdsl, 4)]
    native = peer(setup.mlir_opt, chain, _GENERALIZE, _FUSE, *out)
    yield ["the same", "mlir-opt, generalizing and fusing", *against(ours, native)]

    ours = worker("in_process.py", "unseen", repeats=setup.repeats)["seconds"]
    small = setup.write("small.mlir", models.softmax(8, 128))
    native = peer(setup.mlir_opt, small, _GENERALIZE, _FUSE, *out, repeats=21)
    work = "parse, normalize and print an unseen Triton kernel, warm process"
    yield [work, "one mlir-opt process on a softmax", *against(ours, native, 2)]

    block = setup.write("block.mlir", models.decoder_block())
    run = median([STICKWISE, "lower", block, *out], setup.repeats)
    goal = verdict("3 s and 500 MB", run.seconds < 3 and run.megabytes < 500)
    work = "`stickwise lower`, a decoder block of Llama-7B's size, whole process"
    yield [work, "none", f"{duration(run.seconds)}, {run.megabytes:.0f} MB", "", "", goal]


def speed(setup: Setup) -> None:
    table("Compiling", ["Work", "Peer", "Stickwise", "Peer's time", "Ratio", "Target"], _speed(setup))


def _growth(setup: Setup) -> Iterator[list[str]]:
    blocks = models.decoder_block(256, 512, 4, 1408), models.decoder_block(8192, 8192, 64, 22016)
    for verb, change, texts, most in (
        ("normalize", "600 to 6,000 ops", (models.chain(600), models.chain(6000)), 12),
        ("lower", "200 to 2,000 ops", (models.chain(200), models.chain(2000)), 12),
        ("normalize", "decoder block, [256, 512] to [8192, 8192]", blocks, None),
        ("lower", "decoder block, [256, 512] to [8192, 8192]", blocks, None),
    ):
        small, large = (
            worker("in_process.py", verb, setup.write("grown.mlir", text), repeats=min(setup.repeats, 3))
            for text in texts
        )
        cells, ratios = [], []
        for name, unit, digits in (("seconds", "s", 2), ("megabytes", "MB", 0), ("lines", "lines", 0)):
            ratios.append(large[name] / small[name])
            cells.append(f"{small[name]:,.{digits}f} to {large[name]:,.{digits}f} {unit} ({ratios[-1]:.1f}x)")
        yield [f"`{verb}`", change, *cells, verdict(f"{most}x", max(ratios[:2]) <= most) if most else ""]


def growth(setup: Setup) -> None:
    header = ["Call", "Input", "Time, without imports", "Peak memory", "Output", "Target"]
    table("Growth", header, _growth(setup))
