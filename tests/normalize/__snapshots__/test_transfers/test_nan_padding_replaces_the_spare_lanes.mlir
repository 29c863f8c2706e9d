#map = affine_map<(d0, d1, d2) -> (d0, d1, d2)>
#set = affine_set<(d0, d1, d2)[s0, s1] : (d0 >= 0, -d0 + s0 - 1 >= 0, d1 >= 0, -d1 + s1 - 1 >= 0, d2 >= 0, -d2 + 63 >= 0)>
module {
  func.func @kernel(%arg0: index, %arg1: index, %arg2: i32, %arg3: i32) attributes {grid = [1], stickwise.interface = {arguments = [{element = "f16", kind = "pointer", layout = "(d0, d1) -> (d1 floordiv 64, d0, d1 mod 64)", name = "x", position = 0 : i64, shape = [-1, -1]}, {element = "f16", kind = "pointer", layout = "(d0, d1) -> (d1 floordiv 64, d0, d1 mod 64)", name = "y", position = 1 : i64, shape = [-1, -1]}, {element = "i32", kind = "scalar", name = "M", position = 2 : i64, shape = []}, {element = "i32", kind = "scalar", name = "N", position = 3 : i64, shape = []}], data_layout = "device", version = 1 : i64}} {
    %cst = arith.constant 0x7E00 : f16
    %0 = tensor.empty() : tensor<1x8x64xf16>
    %c8 = arith.constant 8 : index
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c64 = arith.constant 64 : index
    %c63 = arith.constant 63 : index
    %cst_0 = arith.constant 1.000000e+00 : f16
    %1 = arith.index_cast %arg2 : i32 to index
    %2 = arith.index_cast %arg3 : i32 to index
    %3 = arith.addi %2, %c63 : index
    %4 = arith.divsi %3, %c64 : index
    %5 = arith.muli %1, %c64 : index
    %6 = ktdp.construct_memory_view %arg0, sizes: [%4, %1, 64], strides: [%5, 64, 1] {coordinate_set = #set, memory_space = #ktdp.memory_space<global>, stickwise.layout = "(d0, d1) -> (d1 floordiv 64, d0, d1 mod 64)"} : memref<?x?x64xf16>
    %7 = ktdp.construct_memory_view %arg1, sizes: [%4, %1, 64], strides: [%5, 64, 1] {coordinate_set = #set, memory_space = #ktdp.memory_space<global>, stickwise.layout = "(d0, d1) -> (d1 floordiv 64, d0, d1 mod 64)"} : memref<?x?x64xf16>
    %8 = arith.subi %4, %c1 : index
    %9 = arith.minsi %c1, %8 : index
    %10 = arith.maxsi %9, %c0 : index
    %11 = arith.minsi %c8, %1 : index
    %12 = linalg.fill ins(%cst : f16) outs(%0 : tensor<1x8x64xf16>) -> tensor<1x8x64xf16>
    %13 = ktdp.construct_access_tile %6[%c1, %c0, %c0] symbols(%10, %11) {access_tile_order = #map, access_tile_set = #set} : memref<?x?x64xf16> -> !ktdp.access_tile<?x?x64xindex>
    %14 = ktdp.load %13 : !ktdp.access_tile<?x?x64xindex> -> tensor<?x?x64xf16>
    %inserted_slice = tensor.insert_slice %14 into %12[0, 0, 0] [%10, %11, 64] [1, 1, 1] : tensor<?x?x64xf16> into tensor<1x8x64xf16>
    %15 = arith.subi %2, %c64 : index
    %16 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2) -> (d0, d1, d2)>, affine_map<(d0, d1, d2) -> (d0, d1, d2)>], iterator_types = ["parallel", "parallel", "parallel"]} ins(%inserted_slice : tensor<1x8x64xf16>) outs(%0 : tensor<1x8x64xf16>) attrs =  {stickwise.layout = "(d0, d1) -> (d1 floordiv 64, d0, d1 mod 64)", stickwise.role = "mask"} {
    ^bb0(%in: f16, %out: f16):
      %20 = linalg.index 0 : index
      %21 = linalg.index 2 : index
      %22 = arith.muli %20, %c64 : index
      %23 = arith.addi %22, %21 : index
      %24 = arith.cmpi slt, %23, %15 : index
      %25 = arith.select %24, %in, %cst : f16
      linalg.yield %25 : f16
    } -> tensor<1x8x64xf16>
    %17 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2) -> (d0, d1, d2)>, affine_map<(d0, d1, d2) -> (d0, d1, d2)>], iterator_types = ["parallel", "parallel", "parallel"]} ins(%16 : tensor<1x8x64xf16>) outs(%0 : tensor<1x8x64xf16>) attrs =  {stickwise.layout = "(d0, d1) -> (d1 floordiv 64, d0, d1 mod 64)"} {
    ^bb0(%in: f16, %out: f16):
      %20 = arith.addf %in, %cst_0 : f16
      linalg.yield %20 : f16
    } -> tensor<1x8x64xf16>
    %18 = arith.minsi %c1, %4 : index
    %extracted_slice = tensor.extract_slice %17[0, 0, 0] [%18, %11, 64] [1, 1, 1] : tensor<1x8x64xf16> to tensor<?x?x64xf16>
    %19 = ktdp.construct_access_tile %7[%c0, %c0, %c0] symbols(%18, %11) {access_tile_order = #map, access_tile_set = #set} : memref<?x?x64xf16> -> !ktdp.access_tile<?x?x64xindex>
    ktdp.store %extracted_slice, %19 : tensor<?x?x64xf16>, !ktdp.access_tile<?x?x64xindex>
    return
  }
}
