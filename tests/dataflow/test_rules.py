"""One test for each rule of the machine: the program that breaks it, and where the error points."""

from dataclasses import replace

import numpy as np
import pytest
from dataflow.kit import (
    binary,
    load,
    loop,
    program,
    receive,
    run,
    send,
    signal,
    splat,
    store,
    transfer,
    view,
    wait,
)
from stickwise.dialects import SPYRE, StickwiseError


def refused(text, message, at, **options):
    with pytest.raises(StickwiseError, match=message) as caught:
        run(text, **options)
    assert at in text.splitlines()[caught.value.position.line - 1]
    return caught.value


def sends(count):
    return load("%x", "%near", 0) + loop("%i", count, send("%x", "%sfu"))


def receives(count):
    return loop("%i", count, receive("%x", "%l1lu"))


@pytest.mark.parametrize("depth", [16, 3])
def test_a_queue_holds_its_depth_and_no_more(depth):
    def text(count):
        return program(l1lu=sends(count) + signal("%sfu"), sfu=wait("%l1lu") + receives(count))

    device = replace(SPYRE, queue_depth=depth)
    run(text(depth), device=device)
    refused(
        text(depth + 1),
        f"deadlock.*C0-l1lu-CL0 waits for room.*holds {depth}",
        "dataflow.send",
        device=device,
    )


def test_a_deadlock_names_every_unit_that_waits():
    text = program(cores=3, mnilu=wait("%l1su"), sfu=receives(1), l1su=wait("%mnilu"))
    error = refused(
        text, "deadlock in @main: C0-mnilu waits for a signal from C0-l1su-CL0", "sync_recv %l1su"
    )
    assert "2 more cores" in error.message
    assert [note.message for note in error.notes] == [
        "C0-sfu-CL0 waits for a vector from C0-l1lu-CL0",
        "C0-l1su-CL0 waits for a signal from C0-mnilu",
    ]


def test_a_vector_left_in_a_queue():
    refused(program(l1lu=sends(3), sfu=receives(1)), "without receiving the last 2", "dataflow.send")


def test_signals_never_block_their_sender():
    many = program(
        mnilu=loop("%i", 1000, signal("%l1lu")) + signal("%l1su"),
        l1su=wait("%mnilu") + signal("%l1lu"),
        l1lu=wait("%l1su") + loop("%i", 1000, wait("%mnilu")),
    )
    assert run(many).report["cycles"] == 0
    refused(many.replace("constant 1000 :", "constant 1000000 :"), "signals that still wait", "sync_send")


def test_a_read_of_the_scratchpad_needs_a_signal():
    fill = transfer("%in", 0, "%near", 0)
    run(program(mnilu=fill + signal("%l1lu"), l1lu=wait("%mnilu") + load("%x", "%near", 0)))
    text = program(mnilu=signal("%l1lu") + fill, l1lu=wait("%mnilu") + load("%x", "%near", 0))
    error = refused(text, "unsynchronized access.*C0-mnilu writes byte 0|C0-l1lu-CL0 reads byte 0", "agen.")
    assert len(error.notes) == 1 and error.notes[0].location != error.location


def test_one_barrier_a_step_does_not_protect_a_reused_buffer():
    step = transfer("%in", 0, "%near", 0) + signal("%l1lu") + wait("%l1lu")
    early, late = (
        signal("%mnilu") + wait("%mnilu") + load("%x", "%near", 0),
        wait("%mnilu") + load("%x", "%near", 0) + signal("%mnilu"),
    )
    run(program(mnilu=loop("%i", 2, step), l1lu=loop("%i", 2, late)))
    refused(program(mnilu=loop("%i", 2, step), l1lu=loop("%i", 2, early)), "unsynchronized access", "agen.")


@pytest.mark.parametrize("lanes", [64, 1])
def test_a_result_may_overwrite_its_operand_but_not_the_next_one(lanes):
    def text(shift):
        return program(
            l1lu=loop("%i", 40, load("%x", "%near", f"%i * {lanes}", lanes) + send("%x", "%sfu", lanes)),
            sfu=loop("%i", 40, receive("%x", "%l1lu", lanes) + send("%x", "%l1su", lanes)),
            l1su=loop(
                "%i",
                40,
                receive("%x", "%sfu", lanes) + store("%x", "%near", f"(%i + {shift}) * {lanes}", lanes),
            ),
        )

    run(text(0))
    refused(text(1), "unsynchronized access", "agen.vector_store")


def test_cores_do_not_share_a_written_stick():
    run(
        program(
            cores=4, mnilu=transfer("%in", 0, "%near", 0), mnisu=transfer("%near", 64, "%out", "%core * 64")
        )
    )
    refused(
        program(cores=2, mnisu=transfer("%near", 0, "%out", 0)),
        "C1-mnisu writes .* of y.*which C0-mnisu writes.*one program to the next",
        "agen.composite",
    )
    text = program(
        cores=2,
        mnilu=transfer("%out", "64 - %core * 64", "%near", 0),
        mnisu=transfer("%near", 64, "%out", "%core * 64"),
    )
    refused(text, "unsynchronized access.*one program to the next", "agen.composite")


def test_a_stick_that_several_cores_read_is_not_written():
    only_first = (
        "%first = arith.cmpi eq, %core, %c0 : index\nscf.if %first {\n"
        + transfer("%near", 0, "%in", 0)
        + "}\n"
    )
    text = program(
        cores=3, mnilu=transfer("%in", 0, "%near", 0) + signal("%mnisu"), mnisu=wait("%mnilu") + only_first
    )
    refused(text, "C0-mnisu writes .* which another core reads", "agen.composite")


def test_a_core_orders_its_own_reads_and_writes_of_device_memory():
    read, write = transfer("%in", 0, "%near", 0), transfer("%near", 64, "%in", 0)
    run(program(mnilu=read + signal("%mnisu"), mnisu=wait("%mnilu") + write))
    refused(program(mnilu=read, mnisu=write), "which C0-mnilu reads; order them", "src:%near")


def test_mismatched_lanes_in_an_op():
    body = (
        splat("%a", 1.0, 1)
        + splat("%b", 1.0)
        + binary("%c", "add", "%a", "%b").replace(": vector<64", ": vector<1")
    )
    refused(program(sfu=body), "mismatched lane counts: vector<1xf16>, vector<64xf16>", "vectorchain.binary")


def test_mismatched_lanes_in_a_queue():
    text = program(l1lu=sends(1), sfu=receive("%x", "%l1lu", 32))
    refused(
        text,
        "mismatched lane counts: C0-sfu-CL0 receives vector<32xf16>, but vector<64xf16>",
        "dataflow.receive",
    )


def test_mismatched_lanes_in_an_access():
    body = splat("%x", 0.0, 32) + store("%x", "%near", 0).replace("vector<64", "vector<32")
    refused(program(l1su=body), "mismatched lane counts: its set has 64 points", "agen.vector_store")


@pytest.mark.parametrize(
    ("unit", "body", "at"),
    [
        ("sfu", load("%x", "%near", 0), "vector_load"),
        ("l1lu", load("%x", "%in", 0), "vector_load"),
        ("l1lu", load("%x", "%near", 0) + store("%x", "%near", 64), "vector_store"),
        ("l1lu", load("%x", "%near", 0) + send("%x", "%l1su"), "dataflow.send"),
        ("l1lu", load("%x", "%near", 0) + send("%x", "%sfu_1"), "dataflow.send"),
        ("l1su", receive("%x", "%l1lu"), "dataflow.receive"),
        ("mnilu", transfer("%near", 0, "%out", 0), "agen.composite"),
        ("mnisu", transfer("%near", 0, "%near", 64), "agen.composite"),
        ("mnilu", signal("%mnisu_1"), "sync_send"),
        ("l1lu", view("%theirs", "%l1_1"), "%theirs"),
        ("l1lu", view("%file", "%sfu_reg") + load("%x", "%file", 0), "vector_load"),
        ("sfu", "%x = memref.load %near[%c0] : memref<?xf16>\n", "memref.load"),
    ],
)
def test_a_move_along_no_datapath(unit, body, at):
    refused(program(cores=2, **{unit: body}), "no datapath", at)


def test_only_the_vector_unit_computes():
    refused(
        program(l1lu=splat("%a", 1.0) + binary("%b", "add", "%a", "%a")),
        "runs on the sfu, not on the l1lu",
        "binary",
    )
    refused(
        program(sfu=splat("%a", 1.0) + "%b = arith.addf %a, %a : vector<64xf16>\n"),
        "only addresses and conditions",
        "addf",
    )


@pytest.mark.parametrize(
    "bodies",
    [
        {"mnilu": transfer("%in", 0, "%near", 0, lanes=32)},
        {"mnilu": transfer("%in", 32, "%near", 0)},
        {"mnisu": transfer("%near", 0, "%out", "%core + 1")},
        {
            "mnisu": view("%odd", "%ddr", layout="affine_map<(l) -> (l * 2)>")
            + transfer("%near", 0, "%odd", 0)
        },
    ],
)
def test_part_of_a_stick(bodies):
    refused(program(**bodies), "part of a stick", "agen.composite")


def test_scratchpad_overflow():
    last = SPYRE.scratchpad_bytes // 2 - 64
    run(program(mnilu=transfer("%in", 0, "%near", last)))
    refused(
        program(mnilu=transfer("%in", 0, "%near", last + 1)),
        "scratchpad overflow.* of 2097152",
        "agen.composite",
    )
    small = replace(SPYRE, scratchpad_bytes=256)
    refused(
        program(mnilu=transfer("%in", 0, "%near", 0, 3)),
        "scratchpad overflow",
        "agen.composite",
        device=small,
    )


def holding(count, views=""):
    """`count` vectors are live at once."""
    taken = "".join(receive(f"%v{n}", "%l1lu") for n in range(count))
    return program(
        l1lu=sends(count),
        sfu=views + taken + "".join(binary(f"%w{n}", "add", f"%v{n}", f"%v{n}") for n in range(count)),
    )


def test_live_vectors_count_as_registers():
    run(holding(16))
    refused(holding(17), "register overflow: 17 sticks of live vectors", "%v")
    four = view("%file", "%sfu_reg", shape=256)
    run(holding(12, four))
    refused(holding(13, four), "register overflow: 13 sticks of live vectors and 4 in views", "%v")


def test_a_vector_from_outside_a_loop_lives_through_it():
    body = binary("%t", "add", "%kept", "%kept") + binary("%u", "add", "%t", "%t")
    text = program(sfu=splat("%kept", 1.0) + loop("%i", 2, body))
    run(text, device=replace(SPYRE, registers=2))
    refused(text, "register overflow", "binary", device=replace(SPYRE, registers=1))


@pytest.mark.parametrize(
    ("body", "at"),
    [
        (view("%file", "%sfu_reg", shape=17 * 64), "%file"),
        (view("%file", "%sfu_reg") + load("%x", "%file", 16 * 64), "vector_load"),
        (view("%file", "%sfu_reg") + loop("%i", 17, load("%x", "%file", "%i * 64")), "vector_load"),
        (
            'dataflow.opaque {func_name = "exp", read_only_register_dictionary = {a = "R0"}, read_write_register_dictionary = {out = "R16"}, parameter_dictionary = {type = "f16"}}\n',
            "opaque",
        ),
    ],
)
def test_a_register_past_the_file(body, at):
    refused(program(sfu=body), "register overflow", at)


@pytest.mark.parametrize(
    ("bodies", "message"),
    [
        ({"mnilu": transfer("%in", 0, "%near", 0, 65)}, "byte 8192 of x, which has 8192"),
        ({"mnilu": transfer("%in", -64, "%near", 0)}, "byte -128 of device memory"),
        ({"mnisu": transfer("%near", 0, "%out", 1 << 60)}, "where no array lies"),
        ({"l1lu": load("%x", "%near", -1)}, "bytes -2 to 126"),
        (
            {"l1lu": view("%few", "%l1", shape=100) + loop("%i", 40, load("%x", "%few", "%i", shape=100))},
            "subscript 37 in dim 0, of extent 100",
        ),
    ],
)
def test_out_of_range(bodies, message):
    refused(program(**bodies), f"out of range.*{message}", "agen.")


@pytest.mark.parametrize(
    ("body", "message", "at"),
    [
        ("%q = arith.divsi %c4, %core : index\n", "divides by zero", "divsi"),
        ("scf.for %i = %c0 to %c4 step %core {\n}\n", "step is not positive", "scf.for"),
        ("%q = affine.apply affine_map<(d)[s] -> (d mod s)>(%c4)[%core]\n", "not positive", "affine.apply"),
        ("%s = symbol.create_symbol {SymbolId = -7 : i64} : index\n", "bound the symbol -7", "create_symbol"),
        ("%q = uniform.query_map(map:%l1_map, key:%l1su) : index\n", "no entry for C0-l1su-CL0", "%q"),
        (splat("%x", 1.0, 16, "f64"), "no element type f64", "%x"),
        (splat("%x", 1.0, 128) + binary("%y", "add", "%x", "%x", 128), "wider than a stick", "%y"),
        (
            splat("%x", 1.0) + "%y = vectorchain.fast_exp %x : vector<64xf16>, vector<64xf16>\n",
            "cannot run this op",
            "%y",
        ),
        ('%u = dataflow.get_unit {core = 32 : i32, name = "n", type = "sfu"} : index\n', "no core 32", "%u"),
        (
            'dataflow.opaque {func_name = "matmul", read_only_register_dictionary = {}, read_write_register_dictionary = {}, parameter_dictionary = {}}\n',
            "no lane-wise op",
            "opaque",
        ),
    ],
)
def test_other_refusals(body, message, at):
    refused(program(sfu=body), message, at)


def test_a_unit_has_one_program():
    again = "dataflow.program_unit iter_arg : %it -> (%sfu_0) : {\n}"
    refused(program(outside=again, sfu=""), "C0-sfu-CL0 is given two programs", "%me")


def test_fresh_memory_holds_poison():
    out = np.zeros((2, 64), np.float16)
    run(
        program(
            sfu=view("%file", "%sfu_reg") + load("%x", "%file", 0) + send("%x", "%l1su"),
            l1su=receive("%x", "%sfu") + store("%x", "%near", 0) + signal("%mnisu"),
            mnisu=wait("%l1su") + transfer("%near", 0, "%out", 0, 2),
        ),
        second=out,
    )
    assert np.isnan(out).all()


def test_corelets_may_share_a_stick_but_not_an_element():
    def text(at):
        other = '%twin = dataflow.get_unit {core = 0 : i32, corelet = 1 : i32, name = "twin", type = "l1su"} : index\n'
        body = view("%pad", "%l1_0") + splat("%x", 1.0, 8) + store("%x", "%pad", at, 8)
        other += f"dataflow.program_unit iter_arg : %it -> (%twin) : {{\n{body}}}"
        return program(outside=other, l1su=splat("%x", 2.0, 8) + store("%x", "%near", 0, 8))

    assert run(text(8)).report["busy"] == {"C0-l1su-CL0": 1, "C0-l1su-CL1": 1}
    refused(text(7), "C0-l1su-CL1 writes byte 14 .* which C0-l1su-CL0 writes", "%pad[7]")


def test_a_type_that_the_device_lacks():
    text = program(sfu=splat("%a", 1.0) + binary("%b", "add", "%a", "%a"))
    refused(text, "has no type f16", "binary", device=replace(SPYRE, types=("f32",)))
