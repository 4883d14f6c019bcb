tautomer_embed(built_in_rules.inc rules/*.rules ${Tautomer_SOURCE_DIR}/backends/*/*.rules)

tautomer_library(rewrites PUBLIC Tautomer::cost Tautomer::egraph absl::node_hash_map)
target_include_directories(tautomer_rewrites PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
