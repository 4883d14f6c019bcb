# Each folder may use only those above it.
add_subdirectory(egraph)
add_subdirectory(ir)
add_subdirectory(cost)
add_subdirectory(rewrites)
add_subdirectory(optimizer)
add_subdirectory(formats)
