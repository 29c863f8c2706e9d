"""Declares a device in `ktdf_arch`, by one core's units, memories and paths."""

import json

from ...dialects import Device
from ..elements import ITEMSIZE

_SPACES = '#ktdp.memory_space<global> = "DDR", #ktdp.memory_space<ct_local> = "L1"'


def _unit(name: str, kind: str, *features: str) -> str:
    listed = ", ".join(f"ktdf_arch.feature.{feature}" for feature in features)
    # The scheduler double-buffers on behalf of the transfer units.
    mark = ", dataflow_scheduler.double_buffer_last" if kind.startswith("MNI") else ""
    return f'%{name} = exec_unit {{kind = "{kind}", ktdf_arch.features = {{{listed}}}{mark}}}'


def _moves(direction: str, word: int, sizes: list[int], *memories: str) -> str:
    """The feature of a unit that loads or stores pieces of these sizes, in words of `word` bytes."""
    pieces = ", ".join(f"{{size_in_words = {size}, align_in_words = {size}}}" for size in sizes)
    words = ", ".join(f'"{memory}" = {word}' for memory in memories)
    grains = ", ".join(f'"{memory}" = [{pieces}]' for memory in memories)
    settings = f"word_size = #ktdf_arch.map<{words}>, access_granularity = #ktdf_arch.map<{grains}>"
    return f"{direction} = {{{settings}}}"


def declaration(device: Device) -> str:
    stick = device.stick_bytes
    grains = [stick, *sorted({ITEMSIZE[element] for element in device.types}, reverse=True)]
    lanes = ", ".join(f"{element} = {stick // ITEMSIZE[element]}" for element in device.types)
    queue = f"ktdf_arch.features = {{ktdf_arch.feature.queue = {{depth = {device.queue_depth}, ordered}}}}"
    link = f"{{ktdf_arch.transfer_granularity = array<i64: {', '.join(map(str, grains))}>, {queue}}}"
    bus = f"{{ktdf_arch.transfer_granularity = array<i64: {stick}>}}"
    corelet = f"""
    group share(%l1) {{
      %sfu = group {{kind = "SFU_Block"}} share() {{
        %registers = memory {{kind = "SFU_REG", size = {device.registers * stick}}}
        {_unit("unit", "SFU", "compute", f"simd = {{lanes = #ktdf_arch.map<{lanes}>}}")}
        yield %unit
      }} -> exec_unit
      {_unit("load", "L1LU", _moves("load", 1, grains, "L1"), "simd = {splat, zero_pad}")}
      {_unit("store", "L1SU", _moves("store", 1, grains, "L1"))}
      datapath {{{queue}}} %l1 to %load : memory, exec_unit
      datapath {link} %load to %sfu : exec_unit, exec_unit
      datapath {link} %sfu to %store : exec_unit, exec_unit
      datapath {{{queue}}} %store to %l1 : exec_unit, memory
    }}"""
    name = json.dumps(device.name, ensure_ascii=False)
    return f"""ktdf_arch.device @{name} attributes {{mem_space_mapping = #ktdf_arch.map<{_SPACES}>}} {{
  %ddr = memory {{kind = "DDR", size = {device.memory_bytes}}}
  group {{kind = "core"}} share(%ddr) {{
    %l1 = memory {{kind = "L1", size = {device.scratchpad_bytes}}}
    {_unit("fetch", "MNILU", _moves("load", stick, [1], "DDR", "L1"))}
    {_unit("drain", "MNISU", _moves("store", stick, [1], "DDR", "L1"))}
    datapath {bus} %ddr to %fetch : memory, exec_unit
    datapath {bus} %fetch to %l1 : exec_unit, memory
    datapath {bus} %l1 to %drain : memory, exec_unit
    datapath {bus} %drain to %ddr : exec_unit, memory{corelet * device.corelets}
  }}
}}
"""
