tautomer_library(io PUBLIC Tautomer::ir)
