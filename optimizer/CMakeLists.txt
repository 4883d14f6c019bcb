tautomer_library(optimizer PUBLIC Tautomer::rewrites)
