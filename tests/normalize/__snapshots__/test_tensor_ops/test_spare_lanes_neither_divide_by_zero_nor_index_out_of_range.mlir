module {
  func.func @lookup(%arg0: tensor<1x32xi32>, %arg1: tensor<2x32xi32>, %arg2: tensor<2x32xi32>) -> tensor<2x32xi32> attributes {stickwise.interface = {arguments = [{element = "i32", kind = "tensor", layout = "(d0) -> (d0 floordiv 32, d0 mod 32)", name = "table", position = 0 : i64, shape = [10]}, {element = "i32", kind = "tensor", layout = "(d0) -> (d0 floordiv 32, d0 mod 32)", name = "a", position = 1 : i64, shape = [33]}, {element = "i32", kind = "tensor", layout = "(d0) -> (d0 floordiv 32, d0 mod 32)", name = "b", position = 2 : i64, shape = [33]}], data_layout = "device", results = [{element = "i32", kind = "tensor", layout = "(d0) -> (d0 floordiv 32, d0 mod 32)", name = "result0", position = 0 : i64, shape = [33]}], version = 1 : i64}} {
    %c0 = arith.constant 0 : index
    %c31 = arith.constant 31 : index
    %c1_i32 = arith.constant 1 : i32
    %c33 = arith.constant 33 : index
    %c32 = arith.constant 32 : index
    %0 = tensor.empty() : tensor<2x32xi32>
    %1 = linalg.generic {indexing_maps = [affine_map<(d0, d1) -> (d0, d1)>, affine_map<(d0, d1) -> (d0, d1)>, affine_map<(d0, d1) -> (d0, d1)>], iterator_types = ["parallel", "parallel"]} ins(%arg1, %arg2 : tensor<2x32xi32>, tensor<2x32xi32>) outs(%0 : tensor<2x32xi32>) attrs =  {stickwise.layout = "(d0) -> (d0 floordiv 32, d0 mod 32)"} {
    ^bb0(%in: i32, %in_0: i32, %out: i32):
      %2 = linalg.index 0 : index
      %3 = linalg.index 1 : index
      %4 = arith.muli %2, %c32 : index
      %5 = arith.addi %4, %3 : index
      %6 = arith.cmpi slt, %5, %c33 : index
      %7 = arith.select %6, %in_0, %c1_i32 : i32
      %8 = arith.remsi %in, %7 : i32
      %9 = arith.index_cast %8 : i32 to index
      %10 = arith.minsi %9, %c31 : index
      %11 = arith.maxsi %10, %c0 : index
      %extracted = tensor.extract %arg0[%c0, %11] : tensor<1x32xi32>
      linalg.yield %extracted : i32
    } -> tensor<2x32xi32>
    return %1 : tensor<2x32xi32>
  }
}
