module {
  func.func @f(%arg0: tensor<2x96x32xf32>, %arg1: i1) -> tensor<2x96x32xf32> attributes {stickwise.interface = {arguments = [{element = "f32", kind = "tensor", layout = "(d0, d1) -> (d0 floordiv 32, d1, d0 mod 32)", name = "x", position = 0 : i64, shape = [64, 96]}, {element = "i1", kind = "scalar", name = "flag", position = 1 : i64, shape = []}], data_layout = "device", results = [{element = "f32", kind = "tensor", layout = "(d0, d1) -> (d0 floordiv 32, d1, d0 mod 32)", name = "result0", position = 0 : i64, shape = [64, 96]}], version = 1 : i64}} {
    %0 = tensor.empty() : tensor<2x96x32xf32>
    %cst = arith.constant 1.000000e+00 : f32
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c3 = arith.constant 3 : index
    %1 = scf.if %arg1 -> (tensor<2x96x32xf32>) {
      scf.yield %arg0 : tensor<2x96x32xf32>
    } else {
      %3 = linalg.fill ins(%cst : f32) outs(%0 : tensor<2x96x32xf32>) -> tensor<2x96x32xf32>
      scf.yield %3 : tensor<2x96x32xf32>
    }
    %2:2 = scf.while (%arg2 = %1, %arg3 = %c0) : (tensor<2x96x32xf32>, index) -> (tensor<2x96x32xf32>, index) {
      %3 = arith.cmpi slt, %arg3, %c3 : index
      scf.condition(%3) %arg2, %arg3 : tensor<2x96x32xf32>, index
    } do {
    ^bb0(%arg2: tensor<2x96x32xf32>, %arg3: index):
      %3 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2) -> (d0, d1, d2)>, affine_map<(d0, d1, d2) -> (d0, d1, d2)>, affine_map<(d0, d1, d2) -> (d0, d1, d2)>], iterator_types = ["parallel", "parallel", "parallel"]} ins(%arg2, %arg2 : tensor<2x96x32xf32>, tensor<2x96x32xf32>) outs(%0 : tensor<2x96x32xf32>) attrs =  {stickwise.layout = "(d0, d1) -> (d0 floordiv 32, d1, d0 mod 32)"} {
      ^bb0(%in: f32, %in_0: f32, %out: f32):
        %5 = arith.addf %in, %in_0 : f32
        linalg.yield %5 : f32
      } -> tensor<2x96x32xf32>
      %4 = arith.addi %arg3, %c1 : index
      scf.yield %3, %4 : tensor<2x96x32xf32>, index
    }
    return %2#0 : tensor<2x96x32xf32>
  }
}
