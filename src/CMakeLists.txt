# Each folder may use only those above it.
add_subdirectory(egraph)
add_subdirectory(ir)
add_subdirectory(formats)
