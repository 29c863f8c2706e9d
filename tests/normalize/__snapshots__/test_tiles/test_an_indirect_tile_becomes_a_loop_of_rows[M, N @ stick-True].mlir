#map = affine_map<(d0) -> (d0)>
#map1 = affine_map<(d0, d1, d2) -> (d0, d1, d2)>
#set = affine_set<(d0, d1, d2) : (d0 >= 0, -d0 + 1 >= 0, d1 >= 0, -d1 + 7 >= 0, d2 >= 0, -d2 + 31 >= 0)>
#set1 = affine_set<(d0) : (d0 >= 0, -d0 + 7 >= 0)>
#set2 = affine_set<(d0) : (d0 >= 0, -d0 >= 0)>
#set3 = affine_set<(d0, d1, d2) : (d0 >= 0, -d0 + 1 >= 0, d1 >= 0, -d1 >= 0, d2 >= 0, -d2 + 31 >= 0)>
#set4 = affine_set<(d0, d1, d2) : (d0 >= 0, -d0 + 1 >= 0, d1 >= 0, -d1 + 3 >= 0, d2 >= 0, -d2 + 31 >= 0)>
module {
  func.func @copy(%arg0: index, %arg1: index, %arg2: index) attributes {grid = [2], stickwise.interface = {arguments = [{element = "f32", kind = "pointer", layout = "(d0, d1) -> (d1 floordiv 32, d0, d1 mod 32)", name = "x", position = 0 : i64, shape = [8, 40]}, {element = "f32", kind = "pointer", layout = "(d0, d1) -> (d1 floordiv 32, d0, d1 mod 32)", name = "y", position = 1 : i64, shape = [8, 40]}, {element = "i32", kind = "pointer", name = "rows", position = 2 : i64, shape = [8]}], data_layout = "device", version = 1 : i64}} {
    %0 = tensor.empty() : tensor<2x4x32xf32>
    %1 = tensor.empty() : tensor<2x1x32xf32>
    %c0 = arith.constant 0 : index
    %c4 = arith.constant 4 : index
    %c1 = arith.constant 1 : index
    %2 = ktdp.get_compute_tile_id : index
    %3 = ktdp.construct_memory_view %arg0, sizes: [2, 8, 32], strides: [256, 32, 1] {coordinate_set = #set, memory_space = #ktdp.memory_space<global>, stickwise.layout = "(d0, d1) -> (d1 floordiv 32, d0, d1 mod 32)"} : memref<2x8x32xf32>
    %4 = ktdp.construct_memory_view %arg1, sizes: [2, 8, 32], strides: [256, 32, 1] {coordinate_set = #set, memory_space = #ktdp.memory_space<global>, stickwise.layout = "(d0, d1) -> (d1 floordiv 32, d0, d1 mod 32)"} : memref<2x8x32xf32>
    %5 = ktdp.construct_memory_view %arg2, sizes: [8], strides: [1] {coordinate_set = #set1, memory_space = #ktdp.memory_space<global>} : memref<8xi32>
    %6 = scf.for %arg3 = %c0 to %c4 step %c1 iter_args(%arg4 = %0) -> (tensor<2x4x32xf32>) {
      %9 = arith.muli %2, %c4 : index
      %10 = arith.addi %9, %arg3 : index
      %11 = ktdp.construct_access_tile %5[%10] {access_tile_order = #map, access_tile_set = #set2} : memref<8xi32> -> !ktdp.access_tile<1xindex>
      %12 = ktdp.load %11 : !ktdp.access_tile<1xindex> -> tensor<1xi32>
      %extracted = tensor.extract %12[%c0] : tensor<1xi32>
      %13 = arith.index_cast %extracted : i32 to index
      %14 = ktdp.construct_access_tile %3[%c0, %13, %c0] {access_tile_order = #map1, access_tile_set = #set3} : memref<2x8x32xf32> -> !ktdp.access_tile<2x1x32xindex>
      %15 = ktdp.load %14 : !ktdp.access_tile<2x1x32xindex> -> tensor<2x1x32xf32>
      %16 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2) -> (d0, 0, d2)>, affine_map<(d0, d1, d2) -> (d0, d1, d2)>], iterator_types = ["parallel", "parallel", "parallel"]} ins(%15 : tensor<2x1x32xf32>) outs(%1 : tensor<2x1x32xf32>) attrs =  {stickwise.layout = "(d0, d1) -> (d1 floordiv 32, d0, d1 mod 32)"} {
      ^bb0(%in: f32, %out: f32):
        linalg.yield %in : f32
      } -> tensor<2x1x32xf32>
      %inserted_slice = tensor.insert_slice %16 into %arg4[0, %arg3, 0] [2, 1, 32] [1, 1, 1] : tensor<2x1x32xf32> into tensor<2x4x32xf32>
      scf.yield %inserted_slice : tensor<2x4x32xf32>
    }
    %7 = arith.muli %2, %c4 : index
    %8 = ktdp.construct_access_tile %4[%c0, %7, %c0] {access_tile_order = #map1, access_tile_set = #set4} : memref<2x8x32xf32> -> !ktdp.access_tile<2x4x32xindex>
    ktdp.store %6, %8 : tensor<2x4x32xf32>, !ktdp.access_tile<2x4x32xindex>
    return
  }
}
