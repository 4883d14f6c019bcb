# A project of its own, which uses an installed Tautomer, or the checkout in TAUTOMER_CHECKOUT.
cmake_minimum_required(VERSION 3.25)
project(Driver LANGUAGES CXX)

if(TAUTOMER_CHECKOUT)
  add_subdirectory(${TAUTOMER_CHECKOUT} tautomer EXCLUDE_FROM_ALL)
else()
  find_package(Tautomer 0.1 REQUIRED)
endif()

add_executable(driver driver.cc)
target_link_libraries(driver PRIVATE Tautomer::tautomer)
