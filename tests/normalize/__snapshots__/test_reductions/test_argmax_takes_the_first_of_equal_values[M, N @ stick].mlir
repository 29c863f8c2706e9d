#map = affine_map<(d0, d1, d2) -> (d0, d1, d2)>
#map1 = affine_map<(d0, d1) -> (d0, d1)>
#set = affine_set<(d0, d1, d2) : (d0 >= 0, -d0 + 1 >= 0, d1 >= 0, -d1 + 7 >= 0, d2 >= 0, -d2 + 63 >= 0)>
#set1 = affine_set<(d0, d1) : (d0 >= 0, -d0 + 7 >= 0, d1 >= 0, -d1 + 99 >= 0)>
#set2 = affine_set<(d0, d1) : (d0 >= 0, -d0 + 7 >= 0, d1 >= 0, -d1 >= 0)>
module {
  func.func @kernel(%arg0: index, %arg1: index, %arg2: i32, %arg3: i32) attributes {grid = [1], stickwise.interface = {arguments = [{element = "f16", kind = "pointer", layout = "(d0, d1) -> (d1 floordiv 64, d0, d1 mod 64)", name = "x", position = 0 : i64, shape = [8, 100]}, {element = "i32", kind = "pointer", name = "y", position = 1 : i64, shape = [8, 100]}, {element = "i32", kind = "scalar", name = "M", position = 2 : i64, shape = [], value = 8 : i64}, {element = "i32", kind = "scalar", name = "N", position = 3 : i64, shape = [], value = 100 : i64}], data_layout = "device", version = 1 : i64}} {
    %0 = tensor.empty() : tensor<8x1xi32>
    %c100 = arith.constant 100 : index
    %1 = tensor.empty() : tensor<8xi32>
    %2 = tensor.empty() : tensor<8xf16>
    %c32 = arith.constant 32 : index
    %3 = tensor.empty() : tensor<4x8x32xi32>
    %c0 = arith.constant 0 : index
    %c0_i32 = arith.constant 0 : i32
    %cst = arith.constant 0.000000e+00 : f16
    %4 = ktdp.construct_memory_view %arg0, sizes: [2, 8, 64], strides: [512, 64, 1] {coordinate_set = #set, memory_space = #ktdp.memory_space<global>, stickwise.layout = "(d0, d1) -> (d1 floordiv 64, d0, d1 mod 64)"} : memref<2x8x64xf16>
    %5 = ktdp.construct_memory_view %arg1, sizes: [8, 100], strides: [100, 1] {coordinate_set = #set1, memory_space = #ktdp.memory_space<global>} : memref<8x100xi32>
    %6 = ktdp.construct_access_tile %4[%c0, %c0, %c0] {access_tile_order = #map, access_tile_set = #set} : memref<2x8x64xf16> -> !ktdp.access_tile<2x8x64xindex>
    %7 = ktdp.load %6 : !ktdp.access_tile<2x8x64xindex> -> tensor<2x8x64xf16>
    %8 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2) -> (d0, d1, d2)>], iterator_types = ["parallel", "parallel", "parallel"]} outs(%3 : tensor<4x8x32xi32>) attrs =  {stickwise.layout = "(d0, d1) -> (d1 floordiv 32, d0, d1 mod 32)"} {
    ^bb0(%out: i32):
      %14 = linalg.index 0 : index
      %15 = linalg.index 2 : index
      %16 = arith.muli %14, %c32 : index
      %17 = arith.addi %16, %15 : index
      %18 = arith.index_cast %17 : index to i32
      linalg.yield %18 : i32
    } -> tensor<4x8x32xi32>
    %9 = linalg.fill ins(%cst : f16) outs(%2 : tensor<8xf16>) -> tensor<8xf16>
    %10 = linalg.fill ins(%c0_i32 : i32) outs(%1 : tensor<8xi32>) -> tensor<8xi32>
    %11:2 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2) -> (d0 floordiv 2, d1, (d0 mod 2) * 32 + d2)>, affine_map<(d0, d1, d2) -> (d0, d1, d2)>, affine_map<(d0, d1, d2) -> (d1)>, affine_map<(d0, d1, d2) -> (d1)>], iterator_types = ["reduction", "parallel", "reduction"]} ins(%7, %8 : tensor<2x8x64xf16>, tensor<4x8x32xi32>) outs(%9, %10 : tensor<8xf16>, tensor<8xi32>) attrs =  {stickwise.layout = "(d0) -> (d0)"} {
    ^bb0(%in: f16, %in_0: i32, %out: f16, %out_1: i32):
      %14 = linalg.index 0 : index
      %15 = linalg.index 2 : index
      %16 = arith.muli %14, %c32 : index
      %17 = arith.addi %16, %15 : index
      %18 = arith.cmpi slt, %17, %c100 : index
      %19 = arith.cmpi eq, %17, %c0 : index
      %20 = arith.cmpf oeq, %out, %in : f16
      %21 = arith.cmpi slt, %out_1, %in_0 : i32
      %22 = arith.andi %20, %21 : i1
      %23 = arith.cmpf ogt, %out, %in : f16
      %24 = arith.ori %23, %22 : i1
      %25 = arith.select %24, %out, %in : f16
      %26 = arith.select %24, %out_1, %in_0 : i32
      %27 = arith.select %19, %in, %25 : f16
      %28 = arith.select %19, %in_0, %26 : i32
      %29 = arith.select %18, %27, %out : f16
      %30 = arith.select %18, %28, %out_1 : i32
      linalg.yield %29, %30 : f16, i32
    } -> (tensor<8xf16>, tensor<8xi32>)
    %12 = linalg.generic {indexing_maps = [affine_map<(d0, d1) -> (d0)>, affine_map<(d0, d1) -> (d0, d1)>], iterator_types = ["parallel", "parallel"]} ins(%11#1 : tensor<8xi32>) outs(%0 : tensor<8x1xi32>) attrs =  {stickwise.layout = "(d0, d1) -> (d0, d1)"} {
    ^bb0(%in: i32, %out: i32):
      linalg.yield %in : i32
    } -> tensor<8x1xi32>
    %13 = ktdp.construct_access_tile %5[%c0, %c0] {access_tile_order = #map1, access_tile_set = #set2} : memref<8x100xi32> -> !ktdp.access_tile<8x1xindex>
    ktdp.store %12, %13 : tensor<8x1xi32>, !ktdp.access_tile<8x1xindex>
    return
  }
}
