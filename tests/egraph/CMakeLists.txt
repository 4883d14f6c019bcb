tautomer_test(egraph Tautomer::egraph)
