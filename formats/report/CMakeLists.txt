find_package(nlohmann_json REQUIRED)

tautomer_library(report PUBLIC Tautomer::ir PRIVATE $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)

# The page, with its style and script filled in, becomes a string literal.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page/page.html page/page.css page/page.js)
file(READ page/page.html page)
file(READ page/page.css style)
file(READ page/page.js script)
file(CONFIGURE OUTPUT page.inc CONTENT "R\"page(${page})page\"" @ONLY)
target_include_directories(tautomer_report PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
