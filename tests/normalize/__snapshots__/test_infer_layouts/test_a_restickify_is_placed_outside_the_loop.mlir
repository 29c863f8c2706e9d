module {
  func.func @f(%arg0: tensor<2x96x32xf32>, %arg1: tensor<3x64x32xf32>) -> tensor<3x64x32xf32> attributes {stickwise.interface = {arguments = [{element = "f32", kind = "tensor", layout = "(d0, d1) -> (d0 floordiv 32, d1, d0 mod 32)", name = "odd", position = 0 : i64, shape = [64, 96]}, {element = "f32", kind = "tensor", layout = "(d0, d1) -> (d1 floordiv 32, d0, d1 mod 32)", name = "x", position = 1 : i64, shape = [64, 96]}], data_layout = "device", results = [{element = "f32", kind = "tensor", layout = "(d0, d1) -> (d1 floordiv 32, d0, d1 mod 32)", name = "result0", position = 0 : i64, shape = [64, 96]}], version = 1 : i64}} {
    %0 = tensor.empty() : tensor<3x64x32xf32>
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c3 = arith.constant 3 : index
    %1 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2) -> (d1 floordiv 32, d0 * 32 + d2, d1 mod 32)>, affine_map<(d0, d1, d2) -> (d0, d1, d2)>], iterator_types = ["parallel", "parallel", "parallel"]} ins(%arg0 : tensor<2x96x32xf32>) outs(%0 : tensor<3x64x32xf32>) attrs =  {stickwise.layout = "(d0, d1) -> (d1 floordiv 32, d0, d1 mod 32)", stickwise.role = "restickify"} {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<3x64x32xf32>
    %2 = scf.for %arg2 = %c0 to %c3 step %c1 iter_args(%arg3 = %1) -> (tensor<3x64x32xf32>) {
      %3 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2) -> (d0, d1, d2)>, affine_map<(d0, d1, d2) -> (d0, d1, d2)>, affine_map<(d0, d1, d2) -> (d0, d1, d2)>], iterator_types = ["parallel", "parallel", "parallel"]} ins(%arg3, %arg1 : tensor<3x64x32xf32>, tensor<3x64x32xf32>) outs(%0 : tensor<3x64x32xf32>) attrs =  {stickwise.layout = "(d0, d1) -> (d1 floordiv 32, d0, d1 mod 32)"} {
      ^bb0(%in: f32, %in_0: f32, %out: f32):
        %4 = arith.mulf %in, %in_0 : f32
        linalg.yield %4 : f32
      } -> tensor<3x64x32xf32>
      scf.yield %3 : tensor<3x64x32xf32>
    }
    return %2 : tensor<3x64x32xf32>
  }
}
