find_package(benchmark REQUIRED)

add_executable(optimizer_benchmark main.cc peak_memory.cc)
tautomer_configure(optimizer_benchmark)
target_link_libraries(optimizer_benchmark PRIVATE Tautomer::greedy Tautomer::io Tautomer::optimizer
                                                  benchmark::benchmark)
set_target_properties(optimizer_benchmark PROPERTIES RUNTIME_OUTPUT_DIRECTORY
                                                     ${Tautomer_BINARY_DIR}/bin)
