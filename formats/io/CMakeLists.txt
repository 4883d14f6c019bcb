tautomer_library(io PUBLIC Tautomer::ir PRIVATE Tautomer::onnx Tautomer::pt2)
