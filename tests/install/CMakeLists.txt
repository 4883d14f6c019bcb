if(NOT TAUTOMER_INSTALL)
  return()
endif()

# The example driver, as an outside project builds it.
foreach(way find_package add_subdirectory)
  add_test(NAME Install.${way}
           COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/build_driver.sh ${way} ${Tautomer_SOURCE_DIR}
                   ${Tautomer_BINARY_DIR})
  set_tests_properties(Install.${way} PROPERTIES COST 1000 LABELS install
                       ENVIRONMENT "CMAKE_CXX_COMPILER_LAUNCHER=${CMAKE_CXX_COMPILER_LAUNCHER}")
endforeach()

# Holds it to the project's warnings and lint too.
add_library(example_driver OBJECT ${Tautomer_SOURCE_DIR}/examples/driver/driver.cc)
tautomer_configure(example_driver)
target_link_libraries(example_driver PRIVATE Tautomer::tautomer)
