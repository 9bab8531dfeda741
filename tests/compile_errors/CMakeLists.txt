# Never built: it tells clang-tidy and editors how the file is compiled.
add_library(sluice_compile_errors OBJECT EXCLUDE_FROM_ALL cases.cpp)
target_link_libraries(sluice_compile_errors PRIVATE sluice::server)

set(check_syntax ${compiler} -fsyntax-only ${CMAKE_CURRENT_SOURCE_DIR}/cases.cpp
    "-I$<JOIN:$<TARGET_PROPERTY:sluice_compile_errors,INCLUDE_DIRECTORIES>,$<SEMICOLON>-I>")

# With no case chosen, the file holds only the cures.
add_test(NAME compile_errors-cures COMMAND ${check_syntax} COMMAND_EXPAND_LISTS)

# Compiles cases.cpp with the macro `case` defined, and expects an error that matches the regular expression.
function(sluice_expect_compile_error case message)
    string(TOLOWER compile_errors-${case} name)
    add_test(NAME ${name} COMMAND ${check_syntax} -D${case} COMMAND_EXPAND_LISTS)
    set_tests_properties(${name} PROPERTIES PASS_REGULAR_EXPRESSION "error: [^\n]*${message}")
endfunction()

set(name_it "a name first, and pass `name` to copy it or `sluice::take\\(name\\)` to move it")
sluice_expect_compile_error(STEP_OWNING_LAMBDA ${name_it})
sluice_expect_compile_error(STEP_OWNING_ARGUMENT ${name_it})

sluice_expect_compile_error(UNKNOWN_ARGUMENT "argument must say where it comes from")
sluice_expect_compile_error(UNKNOWN_RESULT "a handler returns text")
sluice_expect_compile_error(GENERIC_HANDLER "a handler names the types of its arguments")
sluice_expect_compile_error(UNDESCRIBED_MEMBER "no JSON form: list the struct's members.*has_json_form<sluice::testing::point>|has_json_form<sluice::testing::point>.*list the struct's members")

sluice_expect_compile_error(CACHED_REQUEST "its cache needs a key function")
sluice_expect_compile_error(CACHED_RESULT "its cache needs a key function")

sluice_expect_compile_error(CALL_WITHOUT_VALUE "(throw-expression|not a constant expression)")
sluice_expect_compile_error(CALL_OWNING_BODY "Give the body a name first")

sluice_expect_compile_error(MIDDLEWARE_WITHOUT_RESPONSE "must return sluice::task<sluice::response>")
