tautomer_embed(built_in_profiles.inc */*.toml)

tautomer_library(backends PUBLIC Tautomer::cost)
target_include_directories(tautomer_backends PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
# A program that optimizes can name a built-in back end.
target_link_libraries(tautomer_optimizer INTERFACE Tautomer::backends)
