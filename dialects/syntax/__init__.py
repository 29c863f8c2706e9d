"""Text to text: between the custom syntax of Spyre's dialects and the generic form that stock MLIR reads."""
