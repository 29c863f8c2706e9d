#map = affine_map<(d0, d1, d2) -> (d0, d1, d2)>
#set = affine_set<(d0, d1, d2) : (d0 >= 0, -d0 + 3 >= 0, d1 >= 0, -d1 + 7 >= 0, d2 >= 0, -d2 + 31 >= 0)>
#set1 = affine_set<(d0, d1, d2) : (d0 >= 0, -d0 >= 0, d1 >= 0, -d1 + 7 >= 0, d2 >= 0, -d2 + 127 >= 0)>
module {
  func.func @kernel(%arg0: index, %arg1: index, %arg2: i32, %arg3: i32) attributes {grid = [1], stickwise.interface = {arguments = [{element = "f32", kind = "pointer", layout = "(d0, d1) -> (d1 floordiv 32, d0, d1 mod 32)", name = "x", position = 0 : i64, shape = [8, 128]}, {element = "i8", kind = "pointer", layout = "(d0, d1) -> (d1 floordiv 128, d0, d1 mod 128)", name = "y", position = 1 : i64, shape = [8, 128]}, {element = "i32", kind = "scalar", name = "M", position = 2 : i64, shape = [], value = 8 : i64}, {element = "i32", kind = "scalar", name = "N", position = 3 : i64, shape = [], value = 128 : i64}], data_layout = "device", version = 1 : i64}} {
    %0 = tensor.empty() : tensor<1x8x128xi8>
    %c0 = arith.constant 0 : index
    %1 = ktdp.construct_memory_view %arg0, sizes: [4, 8, 32], strides: [256, 32, 1] {coordinate_set = #set, memory_space = #ktdp.memory_space<global>, stickwise.layout = "(d0, d1) -> (d1 floordiv 32, d0, d1 mod 32)"} : memref<4x8x32xf32>
    %2 = ktdp.construct_memory_view %arg1, sizes: [1, 8, 128], strides: [1024, 128, 1] {coordinate_set = #set1, memory_space = #ktdp.memory_space<global>, stickwise.layout = "(d0, d1) -> (d1 floordiv 128, d0, d1 mod 128)"} : memref<1x8x128xi8>
    %3 = ktdp.construct_access_tile %1[%c0, %c0, %c0] {access_tile_order = #map, access_tile_set = #set} : memref<4x8x32xf32> -> !ktdp.access_tile<4x8x32xindex>
    %4 = ktdp.load %3 : !ktdp.access_tile<4x8x32xindex> -> tensor<4x8x32xf32>
    %5 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2) -> (d0 * 4 + d2 floordiv 32, d1, d2 mod 32)>, affine_map<(d0, d1, d2) -> (d0, d1, d2)>], iterator_types = ["parallel", "parallel", "parallel"]} ins(%4 : tensor<4x8x32xf32>) outs(%0 : tensor<1x8x128xi8>) attrs =  {stickwise.layout = "(d0, d1) -> (d1 floordiv 128, d0, d1 mod 128)"} {
    ^bb0(%in: f32, %out: i8):
      %7 = arith.fptosi %in : f32 to i8
      linalg.yield %7 : i8
    } -> tensor<1x8x128xi8>
    %6 = ktdp.construct_access_tile %2[%c0, %c0, %c0] {access_tile_order = #map, access_tile_set = #set1} : memref<1x8x128xi8> -> !ktdp.access_tile<1x8x128xindex>
    ktdp.store %5, %6 : tensor<1x8x128xi8>, !ktdp.access_tile<1x8x128xindex>
    return
  }
}
