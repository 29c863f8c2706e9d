#map = affine_map<(d0, d1, d2) -> (d0, d1, d2)>
#map1 = affine_map<(d0, d1) -> (d0, d1)>
#set = affine_set<(d0, d1, d2) : (d0 >= 0, -d0 + 3 >= 0, d1 >= 0, -d1 + 11 >= 0, d2 >= 0, -d2 + 63 >= 0)>
#set1 = affine_set<(d0, d1, d2) : (d0 >= 0, -d0 >= 0, d1 >= 0, -d1 + 11 >= 0, d2 >= 0, -d2 + 63 >= 0)>
#set2 = affine_set<(d0, d1) : (d0 >= 0, -d0 + 3 >= 0, d1 >= 0, -d1 + 63 >= 0)>
#set3 = affine_set<(d0, d1) : (d0 >= 0, -d0 >= 0, d1 >= 0, -d1 + 63 >= 0)>
module {
  ktdf_arch.device @spyre attributes {mem_space_mapping = #ktdf_arch.map<#ktdp.memory_space<global> = "DDR", #ktdp.memory_space<ct_local> = "L1">} {
    %0 = ktdf_arch.memory {kind = "DDR", size = 137438953472 : i64}
    ktdf_arch.group {kind = "core"} share(%0) {
      %1 = ktdf_arch.memory {kind = "L1", size = 2097152 : i64}
      %2 = ktdf_arch.exec_unit {dataflow_scheduler.double_buffer_last, kind = "MNILU", ktdf_arch.features = {ktdf_arch.feature.load = {access_granularity = #ktdf_arch.map<"DDR" = [{size_in_words = 1, align_in_words = 1}], "L1" = [{size_in_words = 1, align_in_words = 1}]>, word_size = #ktdf_arch.map<"DDR" = 128, "L1" = 128>}}}
      %3 = ktdf_arch.exec_unit {dataflow_scheduler.double_buffer_last, kind = "MNISU", ktdf_arch.features = {ktdf_arch.feature.store = {access_granularity = #ktdf_arch.map<"DDR" = [{size_in_words = 1, align_in_words = 1}], "L1" = [{size_in_words = 1, align_in_words = 1}]>, word_size = #ktdf_arch.map<"DDR" = 128, "L1" = 128>}}}
      ktdf_arch.datapath {ktdf_arch.transfer_granularity = array<i64: 128>} %0 to %2 : memory, exec_unit
      ktdf_arch.datapath {ktdf_arch.transfer_granularity = array<i64: 128>} %2 to %1 : exec_unit, memory
      ktdf_arch.datapath {ktdf_arch.transfer_granularity = array<i64: 128>} %1 to %3 : memory, exec_unit
      ktdf_arch.datapath {ktdf_arch.transfer_granularity = array<i64: 128>} %3 to %0 : exec_unit, memory
      ktdf_arch.group share(%1) {
        %4 = ktdf_arch.group {kind = "SFU_Block"} share() {
          %7 = ktdf_arch.memory {kind = "SFU_REG", size = 2048 : i64}
          %8 = ktdf_arch.exec_unit {kind = "SFU", ktdf_arch.features = {ktdf_arch.feature.compute, ktdf_arch.feature.simd = {lanes = #ktdf_arch.map<f16 = 64, bf16 = 64, f32 = 32, i8 = 128, i16 = 64, i32 = 32>}}}
          ktdf_arch.yield %8
        } -> exec_unit
        %5 = ktdf_arch.exec_unit {kind = "L1LU", ktdf_arch.features = {ktdf_arch.feature.load = {access_granularity = #ktdf_arch.map<"L1" = [{size_in_words = 128, align_in_words = 128}, {size_in_words = 4, align_in_words = 4}, {size_in_words = 2, align_in_words = 2}, {size_in_words = 1, align_in_words = 1}]>, word_size = #ktdf_arch.map<"L1" = 1>}, ktdf_arch.feature.simd = {splat, zero_pad}}}
        %6 = ktdf_arch.exec_unit {kind = "L1SU", ktdf_arch.features = {ktdf_arch.feature.store = {access_granularity = #ktdf_arch.map<"L1" = [{size_in_words = 128, align_in_words = 128}, {size_in_words = 4, align_in_words = 4}, {size_in_words = 2, align_in_words = 2}, {size_in_words = 1, align_in_words = 1}]>, word_size = #ktdf_arch.map<"L1" = 1>}}}
        ktdf_arch.datapath {ktdf_arch.features = {ktdf_arch.feature.queue = {depth = 16 : i64, ordered}}} %1 to %5 : memory, exec_unit
        ktdf_arch.datapath {ktdf_arch.features = {ktdf_arch.feature.queue = {depth = 16 : i64, ordered}}, ktdf_arch.transfer_granularity = array<i64: 128, 4, 2, 1>} %5 to %4 : exec_unit, exec_unit
        ktdf_arch.datapath {ktdf_arch.features = {ktdf_arch.feature.queue = {depth = 16 : i64, ordered}}, ktdf_arch.transfer_granularity = array<i64: 128, 4, 2, 1>} %4 to %6 : exec_unit, exec_unit
        ktdf_arch.datapath {ktdf_arch.features = {ktdf_arch.feature.queue = {depth = 16 : i64, ordered}}} %6 to %1 : exec_unit, memory
      }
      ktdf_arch.group share(%1) {
        %4 = ktdf_arch.group {kind = "SFU_Block"} share() {
          %7 = ktdf_arch.memory {kind = "SFU_REG", size = 2048 : i64}
          %8 = ktdf_arch.exec_unit {kind = "SFU", ktdf_arch.features = {ktdf_arch.feature.compute, ktdf_arch.feature.simd = {lanes = #ktdf_arch.map<f16 = 64, bf16 = 64, f32 = 32, i8 = 128, i16 = 64, i32 = 32>}}}
          ktdf_arch.yield %8
        } -> exec_unit
        %5 = ktdf_arch.exec_unit {kind = "L1LU", ktdf_arch.features = {ktdf_arch.feature.load = {access_granularity = #ktdf_arch.map<"L1" = [{size_in_words = 128, align_in_words = 128}, {size_in_words = 4, align_in_words = 4}, {size_in_words = 2, align_in_words = 2}, {size_in_words = 1, align_in_words = 1}]>, word_size = #ktdf_arch.map<"L1" = 1>}, ktdf_arch.feature.simd = {splat, zero_pad}}}
        %6 = ktdf_arch.exec_unit {kind = "L1SU", ktdf_arch.features = {ktdf_arch.feature.store = {access_granularity = #ktdf_arch.map<"L1" = [{size_in_words = 128, align_in_words = 128}, {size_in_words = 4, align_in_words = 4}, {size_in_words = 2, align_in_words = 2}, {size_in_words = 1, align_in_words = 1}]>, word_size = #ktdf_arch.map<"L1" = 1>}}}
        ktdf_arch.datapath {ktdf_arch.features = {ktdf_arch.feature.queue = {depth = 16 : i64, ordered}}} %1 to %5 : memory, exec_unit
        ktdf_arch.datapath {ktdf_arch.features = {ktdf_arch.feature.queue = {depth = 16 : i64, ordered}}, ktdf_arch.transfer_granularity = array<i64: 128, 4, 2, 1>} %5 to %4 : exec_unit, exec_unit
        ktdf_arch.datapath {ktdf_arch.features = {ktdf_arch.feature.queue = {depth = 16 : i64, ordered}}, ktdf_arch.transfer_granularity = array<i64: 128, 4, 2, 1>} %4 to %6 : exec_unit, exec_unit
        ktdf_arch.datapath {ktdf_arch.features = {ktdf_arch.feature.queue = {depth = 16 : i64, ordered}}} %6 to %1 : exec_unit, memory
      }
    }
  }
  func.func @f() attributes {grid = [4], stickwise.interface = {arguments = [{address = 0 : i64, capacity = 6144 : i64, element = "f16", kind = "tensor", layout = "(d0, d1) -> (d1 floordiv 64, d0, d1 mod 64)", name = "a", position = 0 : i64, shape = [12, 256]}], data_layout = "device", results = [{address = 6144 : i64, capacity = 6144 : i64, element = "f16", kind = "tensor", layout = "(d0, d1) -> (d1 floordiv 64, d0, d1 mod 64)", name = "result0", position = 0 : i64, shape = [12, 256]}], version = 1 : i64}, stickwise.scratch = array<i64: 12288, 512>} {
    %0 = tensor.empty() : tensor<1x12x64xf16>
    %c3072 = arith.constant 3072 : index
    %1 = tensor.empty() : tensor<1x64xf16>
    %c6144 = arith.constant 6144 : index
    %c0 = arith.constant 0 : index
    %2 = ktdp.get_compute_tile_id : index
    %3 = ktdp.construct_memory_view %c0, sizes: [4, 12, 64], strides: [768, 64, 1] {coordinate_set = #set, memory_space = #ktdp.memory_space<global>} : memref<4x12x64xf16>
    %4 = ktdp.construct_access_tile %3[%2, %c0, %c0] {access_tile_order = #map, access_tile_set = #set1} : memref<4x12x64xf16> -> !ktdp.access_tile<1x12x64xindex>
    %5 = ktdp.construct_memory_view %c6144, sizes: [4, 64], strides: [64, 1] {coordinate_set = #set2, memory_space = #ktdp.memory_space<global>} : memref<4x64xf16>
    %6 = ktdp.construct_access_tile %5[%2, %c0] {access_tile_order = #map1, access_tile_set = #set3} : memref<4x64xf16> -> !ktdp.access_tile<1x64xindex>
    %7 = ktdp.load %4 : !ktdp.access_tile<1x12x64xindex> -> tensor<1x12x64xf16>
    %8 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2) -> (d0, d1, d2)>, affine_map<(d0, d1, d2) -> (d0, d2)>], iterator_types = ["parallel", "reduction", "parallel"]} ins(%7 : tensor<1x12x64xf16>) outs(%1 : tensor<1x64xf16>) {
    ^bb0(%in: f16, %out: f16):
      %18 = arith.addf %in, %out : f16
      linalg.yield %18 : f16
    } -> tensor<1x64xf16>
    ktdp.store %8, %6 : tensor<1x64xf16>, !ktdp.access_tile<1x64xindex>
    %9 = ktdp.construct_memory_view %c0, sizes: [4, 12, 64], strides: [768, 64, 1] {coordinate_set = #set, memory_space = #ktdp.memory_space<global>} : memref<4x12x64xf16>
    %10 = ktdp.construct_access_tile %9[%2, %c0, %c0] {access_tile_order = #map, access_tile_set = #set1} : memref<4x12x64xf16> -> !ktdp.access_tile<1x12x64xindex>
    %11 = ktdp.construct_memory_view %c6144, sizes: [4, 64], strides: [64, 1] {coordinate_set = #set2, memory_space = #ktdp.memory_space<global>} : memref<4x64xf16>
    %12 = ktdp.construct_access_tile %11[%2, %c0] {access_tile_order = #map1, access_tile_set = #set3} : memref<4x64xf16> -> !ktdp.access_tile<1x64xindex>
    %13 = ktdp.construct_memory_view %c3072, sizes: [4, 12, 64], strides: [768, 64, 1] {coordinate_set = #set, memory_space = #ktdp.memory_space<global>} : memref<4x12x64xf16>
    %14 = ktdp.construct_access_tile %13[%2, %c0, %c0] {access_tile_order = #map, access_tile_set = #set1} : memref<4x12x64xf16> -> !ktdp.access_tile<1x12x64xindex>
    %15 = ktdp.load %10 : !ktdp.access_tile<1x12x64xindex> -> tensor<1x12x64xf16>
    %16 = ktdp.load %12 : !ktdp.access_tile<1x64xindex> -> tensor<1x64xf16>
    %17 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2) -> (d0, d1, d2)>, affine_map<(d0, d1, d2) -> (d0, d2)>, affine_map<(d0, d1, d2) -> (d0, d1, d2)>], iterator_types = ["parallel", "parallel", "parallel"]} ins(%15, %16 : tensor<1x12x64xf16>, tensor<1x64xf16>) outs(%0 : tensor<1x12x64xf16>) {
    ^bb0(%in: f16, %in_0: f16, %out: f16):
      %18 = arith.subf %in, %in_0 : f16
      linalg.yield %18 : f16
    } -> tensor<1x12x64xf16>
    ktdp.store %17, %14 : tensor<1x12x64xf16>, !ktdp.access_tile<1x12x64xindex>
    return
  }
}
