"""The cycle model, on programs whose time can be worked out by hand."""

import json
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
from stickwise.dialects import SPYRE, Interface, Work, entry_function, parse, to_text, write_interface
from stickwise.simulator.dataflow import hardware

LATENCY, BANDWIDTH = 200, 136.5
EXP = 'dataflow.opaque {func_name = "exp", read_only_register_dictionary = {a = "R0"}, read_write_register_dictionary = {out = "R1"}, parameter_dictionary = {type = "f16"}}\n'


def cycles(text, **options):
    return run(text, **options).report["cycles"]


def test_vector_ops_cost_one_and_an_opaque_four_and_register_moves_nothing():
    body = binary("%b", "add", "%a", "%a") + store("%b", "%file", 0) + EXP + load("%c", "%file", 64)
    report = run(program(sfu=splat("%a", 1.0) + view("%file", "%sfu_reg") + loop("%i", 10, body))).report
    assert (report["cycles"], report["busy"]) == (50, {"C0-sfu-CL0": 50})


def test_only_the_branch_that_is_taken_costs():
    branch = (
        "%first = arith.cmpi eq, %i, %c0 : index\nscf.if %first {\n" + EXP + EXP + "} else {\n" + EXP + "}\n"
    )
    assert cycles(program(sfu=loop("%i", 3, branch))) == 16


def test_a_transfer_takes_a_cycle_a_stick_and_its_latency_once():
    report = run(
        program(mnilu=transfer("%in", 0, "%near", 0, 30) + transfer("%in", 0, "%near", 0, 20))
    ).report
    assert (report["cycles"], report["memory_bytes"], report["busy"]) == (
        50 + LATENCY,
        6400,
        {"C0-mnilu": 50},
    )


@pytest.mark.parametrize(("waits", "expected"), [(False, 40 + LATENCY), (True, 40 + 4 * LATENCY)])
def test_a_signal_stalls_its_sender_only_if_asked(waits, expected):
    text = program(
        mnilu=loop("%i", 4, transfer("%in", 0, "%near", 0, 10) + signal("%l1lu", waits)),
        l1lu=loop("%i", 4, wait("%mnilu")),
    )
    assert cycles(text) == expected


def test_cores_share_the_bandwidth():
    text = program(cores=8, mnilu=loop("%i", 10, transfer("%in", 0, "%near", 0, 64) + signal("%l1lu")))
    assert cycles(text) == pytest.approx(8 * 640 * 128 / BANDWIDTH + LATENCY, abs=8)
    assert cycles(text, device=replace(SPYRE, memory_bandwidth=1024.0)) < 640 + 64 + LATENCY


def test_an_idle_core_leaves_its_share_to_others():
    count = "%n = affine.apply affine_map<(d) -> (1 + d * 63)>(%core)\n"
    assert cycles(program(cores=2, mnilu=count + transfer("%in", 0, "%near", 0, "%n"))) <= 66 + LATENCY


def test_a_late_transfer_does_not_hold_up_earlier_ones():
    text = program(
        sfu=loop("%i", 1000, EXP) + signal("%mnisu"),
        mnisu=wait("%sfu") + transfer("%near", 4096, "%out", 0),
        mnilu=loop("%i", 60, transfer("%in", 0, "%near", 0, 64) + signal("%l1lu")),
    )
    assert cycles(text) == 4001 + LATENCY


def pipeline(count, work, cores=1, stall=""):
    return program(
        cores=cores,
        l1lu=loop("%i", count, load("%x", "%near", 0) + send("%x", "%sfu")) + stall,
        sfu=loop("%i", count, receive("%x", "%l1lu") + work + send("%x", "%l1su")),
        l1su=loop("%i", count, receive("%x", "%sfu") + store("%x", "%near", 64)),
    )


def test_units_overlap():
    report = run(pipeline(100, EXP)).report
    assert report["busy"] == {"C0-l1lu-CL0": 100, "C0-sfu-CL0": 400, "C0-l1su-CL0": 100}
    assert report["cycles"] == 402


def test_a_full_queue_holds_its_sender_back():
    """The last vector goes in when the one 16 before it comes out, and then the sender has work of its own."""
    assert cycles(pipeline(100, EXP, stall=loop("%j", 500, load("%y", "%near", 0)))) == 1 + 4 * 83 + 500


def tiles(buffers, cores=1):
    """Eight tiles, each of 32 cycles to load and 400 to compute."""
    at = f"(%i mod {buffers}) * 2048"
    return program(
        cores=cores,
        mnilu=loop("%i", 8, wait("%l1lu") + transfer("%in", 0, "%near", at, 32) + signal("%l1lu")),
        l1lu=signal("%mnilu") * buffers
        + loop("%i", 8, wait("%mnilu") + loop("%j", 400, load("%x", "%near", at)) + signal("%mnilu")),
    )


def test_double_buffering_hides_transfers():
    assert cycles(tiles(1)) == 8 * (32 + LATENCY + 400)
    assert cycles(tiles(2)) == 32 + LATENCY + 8 * 400


@pytest.mark.parametrize(("work", "expected"), [(Work(13650, 640), 100), (Work(13650, 64000), 1000)])
def test_the_roofline_is_the_logical_programs(work, expected):
    module = parse(pipeline(1, ""))
    write_interface(entry_function(module, None), Interface(work=work))
    assert run(to_text(module)).report["roofline_cycles"] == expected


def test_host_threads_do_not_change_the_result(monkeypatch):
    text = tiles(2, cores=6).replace("constant 400 :", "constant 40000 :")
    reports = []
    for threads in (1, 3):
        monkeypatch.setattr(hardware, "host_threads", lambda threads=threads: threads)
        reports.append(run(text).report)
    assert reports[0] == reports[1]


def slices(execution, name):
    return [event for event in execution.trace["traceEvents"] if event["ph"] == "X" and event["name"] == name]


def test_the_timeline_shows_when_each_unit_works():
    execution = run(tiles(1), trace=True)
    assert execution.report == run(tiles(1)).report
    assert [(event["ts"], event["dur"]) for event in slices(execution, "mnilu")] == [
        (632 * n, 32) for n in range(8)
    ]
    assert [(event["ts"], event["dur"]) for event in slices(execution, "l1lu")] == [
        (632 * n + 232, 400) for n in range(8)
    ]
    assert json.loads(json.dumps(execution.trace)) == execution.trace


def test_a_long_timeline_is_coarsened_and_loses_no_work():
    execution = run(pipeline(20000, EXP * 5), trace=True)
    stores = slices(execution, "l1su")
    assert 1 <= len(stores) <= 256
    assert sum(event["args"]["busy"] for event in stores) == 20000
    starts, lengths = (np.array([event[key] for event in stores]) for key in ("ts", "dur"))
    assert (starts[1:] >= (starts + lengths)[:-1]).all()
