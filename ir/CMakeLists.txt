find_package(ICU REQUIRED COMPONENTS uc GLOBAL)

tautomer_library(ir PUBLIC absl::flat_hash_map absl::flat_hash_set absl::hash absl::inlined_vector
                           absl::span absl::status absl::statusor absl::str_format absl::strings
                           absl::time absl::cleanup absl::function_ref
                    PRIVATE ICU::uc)
