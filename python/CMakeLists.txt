find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

set(package ${CMAKE_CURRENT_BINARY_DIR}/tautomer)

file(GLOB sources CONFIGURE_DEPENDS binding/*.cc)
nanobind_add_module(tautomer_python NB_SUPPRESS_WARNINGS ${sources})
tautomer_configure(tautomer_python)
target_compile_definitions(tautomer_python PRIVATE TAUTOMER_VERSION="${Tautomer_VERSION}")
target_link_libraries(tautomer_python PRIVATE Tautomer::aten Tautomer::optimizer Tautomer::onnx
                                              Tautomer::report)
# PyTorch, ONNX and ONNX Runtime have an Abseil and a protobuf of their own.
target_link_options(tautomer_python PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(tautomer_python PROPERTIES OUTPUT_NAME _core
                                                 LIBRARY_OUTPUT_DIRECTORY ${package})

# Links the Python sources next to the extension, so that the package can be imported from here.
file(MAKE_DIRECTORY ${package})
file(GLOB entries CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/tautomer tautomer/*)
foreach(entry IN LISTS entries)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/tautomer/${entry} ${package}/${entry} SYMBOLIC)
endforeach()

if(SKBUILD)
  install(TARGETS tautomer_python LIBRARY DESTINATION tautomer COMPONENT python)
  install(TARGETS optimize-egraph RUNTIME DESTINATION ${SKBUILD_SCRIPTS_DIR} COMPONENT python)
endif()
