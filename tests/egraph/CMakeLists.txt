tautomer_test(egraph Tautomer::egraph)
target_sources(egraph_test PRIVATE ${Tautomer_SOURCE_DIR}/bench/egraph/workload.cc)
target_include_directories(egraph_test PRIVATE ${Tautomer_SOURCE_DIR}/bench)
target_compile_definitions(egraph_test PRIVATE SOURCE_DIR="${Tautomer_SOURCE_DIR}")
