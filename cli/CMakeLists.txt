find_package(CLI11 REQUIRED)
find_package(Threads REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_executable(optimize-egraph ${sources})
tautomer_configure(optimize-egraph)
target_compile_definitions(optimize-egraph PRIVATE TAUTOMER_VERSION="${Tautomer_VERSION}")
target_link_libraries(optimize-egraph PRIVATE Tautomer::tautomer CLI11::CLI11 Threads::Threads)
set_target_properties(optimize-egraph PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${Tautomer_BINARY_DIR}/bin)
