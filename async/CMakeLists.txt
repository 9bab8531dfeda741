sluice_add_library(async)
target_link_libraries(sluice_async PUBLIC Threads::Threads Boost::headers spdlog::spdlog PRIVATE fmt::fmt)

# Before version 20, libc++ has stop_token and jthread only with this flag. The public headers use them too.
include(CheckCXXSourceCompiles)
check_cxx_source_compiles([[
    #include <version>
    static_assert(_LIBCPP_VERSION < 200000);
    int main() {}]] SLUICE_HAS_OLD_LIBCXX)
if(SLUICE_HAS_OLD_LIBCXX)
    target_compile_options(sluice_async PUBLIC $<$<COMPILE_LANGUAGE:CXX>:-fexperimental-library>)
endif()
