// Two cores of one corelet each. The second core's scratchpad is the smaller, and is fed through a switch.
#vector_unit = {
  kind = "SFU",  // it has {compute}
  ktdf_arch.features = {ktdf_arch.feature.compute, ktdf_arch.feature.simd = {lanes = #ktdf_arch.map<f16 = 64,
                                                                                                   i8 = 16>}}
}
#queue = {ktdf_arch.features = {ktdf_arch.feature.queue = {depth = 4, ordered}}}

ktdf_arch.device @pair {
  %far = memory @dram {kind = "DDR", size = 1048576}
  group {kind = "core"} share(%far) {
    %pad = memory {kind = "L1", size = 65536}
    %mover = exec_unit {kind = "MNILU"}
    %loader = exec_unit {kind = "L1LU"}
    %unit = group share() {
      %pad = memory {kind = "SFU_REG", size = 1024}
      %inner = exec_unit #vector_unit
      yield %inner
    } -> exec_unit
    datapath {ktdf_arch.bandwidth = 64} %far to %mover : memory, exec_unit
    datapath %mover to %pad : exec_unit, memory
    datapath %pad to %loader : memory, exec_unit
    datapath #queue %loader to %unit : exec_unit, exec_unit
  }
  group {kind = "core"} share(%far) {
    %pad = memory {kind = "L1", size = 32768}
    %mover = exec_unit {kind = "MNILU"}
    %loader = exec_unit {kind = "L1LU"}
    %unit = exec_unit #vector_unit
    %port:2 = switch [2]
    datapath %far to %port#0 : memory, port
    datapath %port#1 to %mover : port, exec_unit
    datapath %mover to %pad : exec_unit, memory
    datapath %pad to %loader : memory, exec_unit
    datapath #queue %loader to %unit : exec_unit, exec_unit
  }
}
