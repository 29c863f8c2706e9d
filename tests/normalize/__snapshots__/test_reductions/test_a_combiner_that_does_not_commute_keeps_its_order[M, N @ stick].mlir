module {
  func.func @hash(%arg0: tensor<2x3x32xi32>) -> tensor<i32> attributes {stickwise.interface = {arguments = [{element = "i32", kind = "tensor", layout = "(d0, d1) -> (d1 floordiv 32, d0, d1 mod 32)", name = "x", position = 0 : i64, shape = [3, 35]}], data_layout = "device", results = [{element = "i32", kind = "tensor", layout = "() -> ()", name = "result0", position = 0 : i64, shape = []}], version = 1 : i64}} {
    %c35 = arith.constant 35 : index
    %c32 = arith.constant 32 : index
    %0 = tensor.empty() : tensor<i32>
    %c0_i32 = arith.constant 0 : i32
    %c3_i32 = arith.constant 3 : i32
    %1 = linalg.fill ins(%c0_i32 : i32) outs(%0 : tensor<i32>) -> tensor<i32>
    %2 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2) -> (d1, d0, d2)>, affine_map<(d0, d1, d2) -> ()>], iterator_types = ["reduction", "reduction", "reduction"]} ins(%arg0 : tensor<2x3x32xi32>) outs(%1 : tensor<i32>) attrs =  {stickwise.layout = "() -> ()"} {
    ^bb0(%in: i32, %out: i32):
      %3 = linalg.index 1 : index
      %4 = linalg.index 2 : index
      %5 = arith.muli %3, %c32 : index
      %6 = arith.addi %5, %4 : index
      %7 = arith.cmpi slt, %6, %c35 : index
      %8 = arith.muli %out, %c3_i32 : i32
      %9 = arith.addi %8, %in : i32
      %10 = arith.select %7, %9, %out : i32
      linalg.yield %10 : i32
    } -> tensor<i32>
    return %2 : tensor<i32>
  }
}
