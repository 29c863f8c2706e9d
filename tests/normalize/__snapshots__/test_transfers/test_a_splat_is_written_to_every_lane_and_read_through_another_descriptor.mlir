#map = affine_map<(d0) -> (d0)>
#map1 = affine_map<(d0, d1) -> (d0, d1)>
#set = affine_set<(d0) : (d0 >= 0, -d0 + 3 >= 0)>
#set1 = affine_set<(d0, d1) : (d0 >= 0, -d0 + 3 >= 0, d1 >= 0, -d1 + 31 >= 0)>
module {
  func.func @splat(%arg0: index, %arg1: index, %arg2: index) attributes {grid = [1], stickwise.interface = {arguments = [{element = "f32", kind = "pointer", name = "x", position = 0 : i64, shape = [4]}, {element = "f32", kind = "pointer", layout = "(d0) -> (d0, splat 32)", name = "stat", position = 1 : i64, shape = [4]}, {element = "f32", kind = "pointer", name = "y", position = 2 : i64, shape = [4, 32]}], data_layout = "device", version = 1 : i64}} {
    %0 = tensor.empty() : tensor<4x32xf32>
    %c0 = arith.constant 0 : index
    %1 = ktdp.construct_memory_view %arg0, sizes: [4], strides: [1] {coordinate_set = #set, memory_space = #ktdp.memory_space<global>} : memref<4xf32>
    %2 = ktdp.construct_memory_view %arg1, sizes: [4, 32], strides: [32, 1] {coordinate_set = #set1, memory_space = #ktdp.memory_space<global>, stickwise.layout = "(d0) -> (d0, splat 32)"} : memref<4x32xf32>
    %3 = ktdp.construct_memory_view %arg1, sizes: [4, 32], strides: [32, 1] {coordinate_set = #set1, memory_space = #ktdp.memory_space<global>} : memref<4x32xf32>
    %4 = ktdp.construct_memory_view %arg2, sizes: [4, 32], strides: [32, 1] {coordinate_set = #set1, memory_space = #ktdp.memory_space<global>} : memref<4x32xf32>
    %5 = ktdp.construct_access_tile %1[%c0] {access_tile_order = #map, access_tile_set = #set} : memref<4xf32> -> !ktdp.access_tile<4xindex>
    %6 = ktdp.load %5 : !ktdp.access_tile<4xindex> -> tensor<4xf32>
    %7 = linalg.generic {indexing_maps = [affine_map<(d0, d1) -> (d0)>, affine_map<(d0, d1) -> (d0, d1)>], iterator_types = ["parallel", "parallel"]} ins(%6 : tensor<4xf32>) outs(%0 : tensor<4x32xf32>) attrs =  {stickwise.layout = "(d0) -> (d0, splat 32)"} {
    ^bb0(%in: f32, %out: f32):
      %12 = arith.negf %in : f32
      linalg.yield %12 : f32
    } -> tensor<4x32xf32>
    %8 = ktdp.construct_access_tile %2[%c0, %c0] {access_tile_order = #map1, access_tile_set = #set1} : memref<4x32xf32> -> !ktdp.access_tile<4x32xindex>
    ktdp.store %7, %8 : tensor<4x32xf32>, !ktdp.access_tile<4x32xindex>
    %9 = ktdp.construct_access_tile %3[%c0, %c0] {access_tile_order = #map1, access_tile_set = #set1} : memref<4x32xf32> -> !ktdp.access_tile<4x32xindex>
    %10 = ktdp.load %9 : !ktdp.access_tile<4x32xindex> -> tensor<4x32xf32>
    %11 = ktdp.construct_access_tile %4[%c0, %c0] {access_tile_order = #map1, access_tile_set = #set1} : memref<4x32xf32> -> !ktdp.access_tile<4x32xindex>
    ktdp.store %10, %11 : tensor<4x32xf32>, !ktdp.access_tile<4x32xindex>
    return
  }
}
