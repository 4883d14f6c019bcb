# Not a test itself: tests/python/onnx runs the models that it writes in ONNX Runtime.
file(GLOB steps CONFIGURE_DEPENDS ../property/*_steps.cc)
add_executable(write_random_models write_random_models.cc ../property/draft.cc
                                   ../property/random_graph.cc ${steps})
tautomer_configure(write_random_models)
target_include_directories(write_random_models PRIVATE ${Tautomer_SOURCE_DIR}/tests)
target_compile_options(write_random_models PRIVATE -O0)
target_link_libraries(write_random_models PRIVATE Tautomer::onnx GTest::gmock)
