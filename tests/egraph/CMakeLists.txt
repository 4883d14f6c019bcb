add_executable(simplify ${Tautomer_SOURCE_DIR}/examples/simplify.cc)
tautomer_configure(simplify)
target_link_libraries(simplify PRIVATE Tautomer::egraph)

tautomer_test(egraph Tautomer::egraph)
add_dependencies(egraph_test simplify)
target_sources(egraph_test PRIVATE ${Tautomer_SOURCE_DIR}/bench/egraph/workload.cc)
target_include_directories(egraph_test PRIVATE ${Tautomer_SOURCE_DIR}/bench)
target_compile_definitions(egraph_test PRIVATE SOURCE_DIR="${Tautomer_SOURCE_DIR}"
                                               SIMPLIFY_PROGRAM="$<TARGET_FILE:simplify>")
