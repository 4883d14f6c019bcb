# ONNX's package file expects protobuf's targets to exist.
find_package(Protobuf REQUIRED)
find_package(ONNX REQUIRED)
tautomer_library(onnx PUBLIC Tautomer::ir PRIVATE onnx_proto)
