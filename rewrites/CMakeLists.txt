tautomer_library(rewrites PUBLIC Tautomer::cost Tautomer::egraph absl::node_hash_map)
