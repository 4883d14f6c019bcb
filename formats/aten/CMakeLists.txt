tautomer_library(aten PUBLIC Tautomer::ir PRIVATE absl::function_ref)
