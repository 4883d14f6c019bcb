# `cmake --install`: the libraries, their headers, the package files and optimize-egraph.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/Tautomer)
get_property(libraries GLOBAL PROPERTY TAUTOMER_LIBRARIES)
install(TARGETS tautomer ${libraries} EXPORT TautomerTargets
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(EXPORT TautomerTargets NAMESPACE Tautomer:: DESTINATION ${package_folder})
install(DIRECTORY include/tautomer TYPE INCLUDE)
write_basic_package_version_file(TautomerConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES cmake/TautomerConfig.cmake ${CMAKE_CURRENT_BINARY_DIR}/TautomerConfigVersion.cmake
        DESTINATION ${package_folder})
install(FILES LICENSE TYPE DOC)
if(TAUTOMER_BUILD_CLI)
  install(TARGETS optimize-egraph)
endif()
