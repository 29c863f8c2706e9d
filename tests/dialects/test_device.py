from dataclasses import replace

import pytest
from mlir import ir
from stickwise.dialects import (
    DEVICE,
    SPYRE,
    Device,
    StickwiseError,
    device_of,
    entry_function,
    parse,
    read_device,
    to_text,
)


def test_a_device_is_read_from_its_graph(samples):
    device = read_device(samples["device.mlir"])
    assert device == replace(
        SPYRE,
        name="pair",
        cores=2,
        corelets=1,
        scratchpad_bytes=32768,
        registers=8,
        queue_depth=4,
        memory_bytes=1 << 20,
        transfer_bandwidth=64,
        types=("f16", "bf16", "f32", "i16", "i32"),
    )
    assert read_device(to_text(parse(samples["device.mlir"]), generic=True)) == device


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("ktdf_arch.feature.compute, ", "", "no exec_unit with ktdf_arch.feature.compute"),
        ("datapath %pad to %loader : memory, exec_unit", "", "no datapath leads from a scratchpad"),
        ("datapath %mover to %pad : exec_unit, memory", "", "no datapath leads from device memory"),
        ("depth = 4", "depth = 0", "depth must be a positive integer"),
        ("size = 65536", 'size = "64K"', "size must be a positive integer"),
        ("size = 1024", "size = 64", "registers must be from 1"),
        ("exec_unit #vector_unit", "exec_unit #absent", "#absent is not defined"),
        ("share(%far)", "share()", "undeclared SSA value"),
    ],
)
def test_a_faulty_device_is_refused(samples, old, new, cause):
    with pytest.raises(StickwiseError, match=cause) as caught:
        read_device(samples["device.mlir"].replace(old, new), filename="pair.mlir")
    assert caught.value.position.file == "pair.mlir"


def test_an_import_is_not_followed(samples):
    with pytest.raises(StickwiseError, match=r"pass the file that it imports, small\.mlir"):
        read_device(samples["program.dfir"])


def test_a_program_records_its_device(samples):
    module, device = parse(samples["program.dfir"]), replace(SPYRE, cores=4)
    assert device_of(module) == SPYRE
    entry_function(module).attributes[DEVICE] = device.to_attr(module.context)
    assert device_of(parse(to_text(module))) == device


@pytest.mark.parametrize(
    "record", ["1", "{}", '{types = ["f16"], cores = 0}', '{types = ["f64"]}', '{types = [], colour = "red"}']
)
def test_a_damaged_record_is_refused(record):
    with pytest.raises(StickwiseError, match=r"malformed stickwise\.device"):
        Device.from_attr(ir.Attribute.parse(record, parse("").context))
