module {
  func.func @center(%arg0: tensor<2x8x64xf16>) -> tensor<2x8x64xf16> attributes {stickwise.interface = {arguments = [{element = "f16", kind = "tensor", layout = "(d0, d1) -> (d1 floordiv 64, d0, d1 mod 64)", name = "x", position = 0 : i64, shape = [8, 128]}], data_layout = "device", results = [{element = "f16", kind = "tensor", layout = "(d0, d1) -> (d1 floordiv 64, d0, d1 mod 64)", name = "result0", position = 0 : i64, shape = [8, 128]}], version = 1 : i64}} {
    %0 = tensor.empty() : tensor<2x8x64xf16>
    %1 = tensor.empty() : tensor<8xf16>
    %cst = arith.constant 0xFC00 : f16
    %2 = linalg.fill ins(%cst : f16) outs(%1 : tensor<8xf16>) -> tensor<8xf16>
    %3 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2) -> (d0, d1, d2)>, affine_map<(d0, d1, d2) -> (d1)>], iterator_types = ["reduction", "parallel", "reduction"]} ins(%arg0 : tensor<2x8x64xf16>) outs(%2 : tensor<8xf16>) attrs =  {stickwise.layout = "(d0) -> (d0)"} {
    ^bb0(%in: f16, %out: f16):
      %5 = arith.maximumf %out, %in : f16
      linalg.yield %5 : f16
    } -> tensor<8xf16>
    %4 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2) -> (d0, d1, d2)>, affine_map<(d0, d1, d2) -> (d1)>, affine_map<(d0, d1, d2) -> (d0, d1, d2)>], iterator_types = ["parallel", "parallel", "parallel"]} ins(%arg0, %3 : tensor<2x8x64xf16>, tensor<8xf16>) outs(%0 : tensor<2x8x64xf16>) attrs =  {stickwise.layout = "(d0, d1) -> (d1 floordiv 64, d0, d1 mod 64)"} {
    ^bb0(%in: f16, %in_0: f16, %out: f16):
      %5 = arith.subf %in, %in_0 : f16
      linalg.yield %5 : f16
    } -> tensor<2x8x64xf16>
    return %4 : tensor<2x8x64xf16>
  }
}
