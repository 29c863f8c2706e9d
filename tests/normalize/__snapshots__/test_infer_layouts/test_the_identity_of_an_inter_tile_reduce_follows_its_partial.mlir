#map = affine_map<(d0, d1, d2) -> (d0, d1, d2)>
#set = affine_set<(d0, d1, d2) : (d0 >= 0, -d0 + 1 >= 0, d1 >= 0, -d1 + 31 >= 0, d2 >= 0, -d2 + 63 >= 0)>
#set1 = affine_set<(d0, d1, d2) : (d0 >= 0, -d0 + 1 >= 0, d1 >= 0, -d1 + 7 >= 0, d2 >= 0, -d2 + 63 >= 0)>
#set2 = affine_set<(d0)[s0] : (d0 - ((s0 floordiv 2) * 4 + s0 mod 2) >= 0, -d0 + (s0 floordiv 2) * 4 + s0 mod 2 + 2 >= 0, (d0 - s0) mod 2 == 0)>
module {
  func.func @kernel(%arg0: index, %arg1: index, %arg2: i32, %arg3: i32) attributes {grid = [4], stickwise.interface = {arguments = [{element = "f16", kind = "pointer", layout = "(d0, d1) -> (d1 floordiv 64, d0, d1 mod 64)", name = "x", position = 0 : i64, shape = [32, 128]}, {element = "f16", kind = "pointer", layout = "(d0, d1) -> (d1 floordiv 64, d0, d1 mod 64)", name = "y", position = 1 : i64, shape = [32, 128]}, {element = "i32", kind = "scalar", name = "M", position = 2 : i64, shape = [], value = 32 : i64}, {element = "i32", kind = "scalar", name = "N", position = 3 : i64, shape = [], value = 128 : i64}], data_layout = "device", version = 1 : i64}} {
    %0 = tensor.empty() : tensor<2x8x64xf16>
    %c0 = arith.constant 0 : index
    %cst = arith.constant 0.000000e+00 : f16
    %c8_i32 = arith.constant 8 : i32
    %1 = ktdp.get_compute_tile_id : index
    %2 = arith.index_cast %1 : index to i32
    %3 = ktdp.construct_memory_view %arg0, sizes: [2, 32, 64], strides: [2048, 64, 1] {coordinate_set = #set, memory_space = #ktdp.memory_space<global>, stickwise.layout = "(d0, d1) -> (d1 floordiv 64, d0, d1 mod 64)"} : memref<2x32x64xf16>
    %4 = ktdp.construct_memory_view %arg1, sizes: [2, 32, 64], strides: [2048, 64, 1] {coordinate_set = #set, memory_space = #ktdp.memory_space<global>, stickwise.layout = "(d0, d1) -> (d1 floordiv 64, d0, d1 mod 64)"} : memref<2x32x64xf16>
    %5 = arith.muli %2, %c8_i32 : i32
    %6 = arith.index_cast %5 : i32 to index
    %7 = ktdp.construct_access_tile %3[%c0, %6, %c0] {access_tile_order = #map, access_tile_set = #set1} : memref<2x32x64xf16> -> !ktdp.access_tile<2x8x64xindex>
    %8 = ktdp.load %7 : !ktdp.access_tile<2x8x64xindex> -> tensor<2x8x64xf16>
    %9 = ktdp.inter_tile_produce producer_tiles_per_group = #set2 -> !ktdp.tile_future<(tensor<2x8x64xf16>), groups = affine_set<(d0) : (d0 >= 0, -d0 + 1 >= 0)>> {
    ^bb0(%arg4: index):
      ktdp.yield_partial %8 : tensor<2x8x64xf16>
    }
    %10 = linalg.fill ins(%cst : f16) outs(%0 : tensor<2x8x64xf16>) -> tensor<2x8x64xf16>
    %11 = ktdp.inter_tile_reduce(%9) consumer_tiles_per_group = #set2, identity(%10 : tensor<2x8x64xf16>) : !ktdp.tile_future<(tensor<2x8x64xf16>), groups = affine_set<(d0) : (d0 >= 0, -d0 + 1 >= 0)>> -> tensor<2x8x64xf16> {
    ^bb0(%arg4: tensor<2x8x64xf16>, %arg5: tensor<2x8x64xf16>):
      %13 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2) -> (d0, d1, d2)>, affine_map<(d0, d1, d2) -> (d0, d1, d2)>, affine_map<(d0, d1, d2) -> (d0, d1, d2)>], iterator_types = ["parallel", "parallel", "parallel"]} ins(%arg4, %arg5 : tensor<2x8x64xf16>, tensor<2x8x64xf16>) outs(%0 : tensor<2x8x64xf16>) attrs =  {stickwise.layout = "(d0, d1) -> (d1 floordiv 64, d0, d1 mod 64)"} {
      ^bb0(%in: f16, %in_0: f16, %out: f16):
        %14 = arith.addf %in, %in_0 : f16
        linalg.yield %14 : f16
      } -> tensor<2x8x64xf16>
      ktdp.yield_reduced %13 : tensor<2x8x64xf16>
    }
    %12 = ktdp.construct_access_tile %4[%c0, %6, %c0] {access_tile_order = #map, access_tile_set = #set1} : memref<2x32x64xf16> -> !ktdp.access_tile<2x8x64xindex>
    ktdp.store %11, %12 : tensor<2x8x64xf16>, !ktdp.access_tile<2x8x64xindex>
    return
  }
}
