include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/sluice)
get_property(parts_to_find GLOBAL PROPERTY SLUICE_PARTS_TO_FIND)
configure_package_config_file(${CMAKE_CURRENT_LIST_DIR}/sluice-config.cmake.in sluice-config.cmake
    INSTALL_DESTINATION ${package_dir})
write_basic_package_version_file(sluice-config-version.cmake COMPATIBILITY SameMinorVersion)

install(EXPORT sluice-targets NAMESPACE sluice:: DESTINATION ${package_dir})
install(FILES ${PROJECT_BINARY_DIR}/sluice-config.cmake ${PROJECT_BINARY_DIR}/sluice-config-version.cmake
    ${CMAKE_CURRENT_LIST_DIR}/sluice-find-part.cmake DESTINATION ${package_dir})
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE TYPE DOC)
