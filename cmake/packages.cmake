# What `cpack` makes: an archive and a Debian package, each with all that `cmake --install` installs.

set(CPACK_GENERATOR TGZ DEB)
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/packages)
set(CPACK_PACKAGE_FILE_NAME sluice-${PROJECT_VERSION}-${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_CONTACT "The sluice project")
set(CPACK_PACKAGE_DESCRIPTION "The libraries with their headers and CMake package, sluice-bench, and the manual.")
set(CPACK_STRIP_FILES ON)

# The libraries were compiled against one version of Boost, and work with no other.
set(boost ${Boost_VERSION_MAJOR}.${Boost_VERSION_MINOR})
get_property(for_parts GLOBAL PROPERTY SLUICE_DEBIAN_PACKAGES)
set(depends libboost${boost}-dev libboost-json${boost}-dev libboost-url${boost}-dev
    libfmt-dev libspdlog-dev libtomlplusplus-dev ${for_parts})
list(REMOVE_DUPLICATES depends)
list(JOIN depends ", " CPACK_DEBIAN_PACKAGE_DEPENDS)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "cmake, g++")
set(CPACK_DEBIAN_PACKAGE_SECTION libdevel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)

include(CPack)
