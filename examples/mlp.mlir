// softmax(relu(x @ w + bias)) on tensors, in upstream dialects. 100 columns do not fill their last stick.
func.func @mlp(%x: tensor<48x96xf32>, %w: tensor<96x100xf32>, %bias: tensor<100xf32>) -> tensor<48x100xf32> {
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : tensor<48x100xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : tensor<48x100xf32>) -> tensor<48x100xf32>
  %product = linalg.matmul ins(%x, %w : tensor<48x96xf32>, tensor<96x100xf32>)
                           outs(%zeros : tensor<48x100xf32>) -> tensor<48x100xf32>
  %biases = linalg.broadcast ins(%bias : tensor<100xf32>) outs(%empty : tensor<48x100xf32>) dimensions = [0]
  %linear = arith.addf %product, %biases : tensor<48x100xf32>
  %active = arith.maximumf %linear, %zeros : tensor<48x100xf32>
  %shares = linalg.softmax dimension(1) ins(%active : tensor<48x100xf32>)
                           outs(%empty : tensor<48x100xf32>) -> tensor<48x100xf32>
  return %shares : tensor<48x100xf32>
}
