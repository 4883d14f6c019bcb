# One target per format, then `io`, which chooses among them.
add_subdirectory(onnx)
add_subdirectory(aten)
add_subdirectory(pt2)
add_subdirectory(io)
add_subdirectory(report)
