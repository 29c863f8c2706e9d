#map = affine_map<(d0, d1, d2) -> (d0, d1, d2)>
#set = affine_set<(d0, d1, d2) : (d0 >= 0, -d0 + 3 >= 0, d1 >= 0, -d1 + 7 >= 0, d2 >= 0, -d2 + 63 >= 0)>
#set1 = affine_set<(d0, d1, d2)[s0] : (d0 >= 0, -d0 >= 0, d1 >= 0, -d1 + 7 >= 0, d2 >= 0, -d2 + s0 - 1 >= 0)>
#set2 = affine_set<(d0, d1, d2) : (d0 >= 0, -d0 >= 0, d1 >= 0, -d1 + 7 >= 0, d2 >= 0, -d2 + 15 >= 0)>
module {
  func.func @kernel(%arg0: index, %arg1: index, %arg2: i32, %arg3: i32) attributes {grid = [4], stickwise.interface = {arguments = [{element = "f16", kind = "pointer", layout = "(d0, d1) -> (d1 floordiv 64, d0, d1 mod 64)", name = "x", position = 0 : i64, shape = [8, 256]}, {element = "f16", kind = "pointer", layout = "(d0, d1) -> (d1 floordiv 64, d0, d1 mod 64)", name = "y", position = 1 : i64, shape = [8, 256]}, {element = "i32", kind = "scalar", name = "M", position = 2 : i64, shape = [], value = 8 : i64}, {element = "i32", kind = "scalar", name = "N", position = 3 : i64, shape = [], value = 256 : i64}], data_layout = "device", version = 1 : i64}} {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c63 = arith.constant 63 : index
    %c16 = arith.constant 16 : index
    %c64 = arith.constant 64 : index
    %0 = tensor.empty() : tensor<1x8x64xf16>
    %c16_i32 = arith.constant 16 : i32
    %c24_i32 = arith.constant 24 : i32
    %cst = arith.constant 1.000000e+00 : f16
    %1 = ktdp.get_compute_tile_id : index
    %2 = arith.index_cast %1 : index to i32
    %3 = ktdp.construct_memory_view %arg0, sizes: [4, 8, 64], strides: [512, 64, 1] {coordinate_set = #set, memory_space = #ktdp.memory_space<global>, stickwise.layout = "(d0, d1) -> (d1 floordiv 64, d0, d1 mod 64)"} : memref<4x8x64xf16>
    %4 = ktdp.construct_memory_view %arg1, sizes: [4, 8, 64], strides: [512, 64, 1] {coordinate_set = #set, memory_space = #ktdp.memory_space<global>, stickwise.layout = "(d0, d1) -> (d1 floordiv 64, d0, d1 mod 64)"} : memref<4x8x64xf16>
    %5 = arith.muli %2, %c16_i32 : i32
    %6 = arith.addi %5, %c24_i32 : i32
    %7 = arith.index_cast %6 : i32 to index
    %8 = arith.divsi %7, %c64 : index
    %9 = arith.addi %7, %c16 : index
    %10 = arith.addi %9, %c63 : index
    %11 = arith.divsi %10, %c64 : index
    %12 = scf.for %arg4 = %8 to %11 step %c1 iter_args(%arg5 = %0) -> (tensor<1x8x64xf16>) {
      %16 = arith.muli %arg4, %c64 : index
      %17 = arith.maxsi %7, %16 : index
      %18 = arith.addi %16, %c64 : index
      %19 = arith.minsi %9, %18 : index
      %20 = arith.subi %17, %16 : index
      %21 = arith.subi %17, %7 : index
      %22 = arith.subi %19, %17 : index
      %23 = ktdp.construct_access_tile %3[%arg4, %c0, %20] symbols(%22) {access_tile_order = #map, access_tile_set = #set1} : memref<4x8x64xf16> -> !ktdp.access_tile<1x8x?xindex>
      %24 = ktdp.load %23 : !ktdp.access_tile<1x8x?xindex> -> tensor<1x8x?xf16>
      %inserted_slice = tensor.insert_slice %24 into %arg5[0, 0, %21] [1, 8, %22] [1, 1, 1] : tensor<1x8x?xf16> into tensor<1x8x64xf16>
      scf.yield %inserted_slice : tensor<1x8x64xf16>
    }
    %13 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2) -> (d0, d1, d2)>, affine_map<(d0, d1, d2) -> (d0, d1, d2)>], iterator_types = ["parallel", "parallel", "parallel"]} ins(%12 : tensor<1x8x64xf16>) outs(%0 : tensor<1x8x64xf16>) attrs =  {stickwise.layout = "(d0, d1) -> (d1 floordiv 64, d0, d1 mod 64)"} {
    ^bb0(%in: f16, %out: f16):
      %16 = arith.addf %in, %cst : f16
      linalg.yield %16 : f16
    } -> tensor<1x8x64xf16>
    %14 = arith.index_cast %5 : i32 to index
    %extracted_slice = tensor.extract_slice %13[0, 0, 0] [1, 8, 16] [1, 1, 1] : tensor<1x8x64xf16> to tensor<1x8x16xf16>
    %15 = ktdp.construct_access_tile %4[%c0, %c0, %14] {access_tile_order = #map, access_tile_set = #set2} : memref<4x8x64xf16> -> !ktdp.access_tile<1x8x16xindex>
    ktdp.store %extracted_slice, %15 : tensor<1x8x16xf16>, !ktdp.access_tile<1x8x16xindex>
    return
  }
}
