add_executable(saturate saturate.cc workload.cc)
tautomer_configure(saturate)
target_include_directories(saturate PRIVATE ${Tautomer_SOURCE_DIR}/bench)
target_link_libraries(saturate PRIVATE Tautomer::egraph)
