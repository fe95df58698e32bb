# What needs no installation. scripts/test-install does the rest.
set(check_exports ${CMAKE_CURRENT_SOURCE_DIR}/check_exports.sh)
set(against $<TARGET_FILE:farfold_core> ${PROJECT_SOURCE_DIR}/include)
add_test(NAME Exports.AreThePublicNames COMMAND ${check_exports} $<TARGET_FILE:farfold> ${against})

# The same code without the version script, and without the C functions.
add_library(test_leaky SHARED check_exports.sh)
set_target_properties(test_leaky PROPERTIES LINKER_LANGUAGE CXX)
target_link_libraries(test_leaky PRIVATE $<LINK_LIBRARY:WHOLE_ARCHIVE,farfold_core>)
add_test(NAME Exports.FaultsAreSeen COMMAND ${check_exports} $<TARGET_FILE:test_leaky> ${against})
set_tests_properties(Exports.FaultsAreSeen PROPERTIES
  PASS_REGULAR_EXPRESSION "Leaked: farfold::detail::.*Leaked: std::.*Missing: farfold_")

add_executable(test_boundary parent/boundary.cpp)
target_link_libraries(test_boundary PRIVATE farfold::farfold)
add_test(NAME Exports.ErrorsCrossTheBoundary COMMAND test_boundary)

add_test(NAME Architectures.SuitEachMachine
         COMMAND ${CMAKE_COMMAND} -P ${CMAKE_CURRENT_SOURCE_DIR}/architectures.cmake)
if(FARFOLD_CUDA)
  add_test(NAME Library.LoadsWithoutCuda COMMAND ${CMAKE_READELF} -d $<TARGET_FILE:farfold>)
  set_tests_properties(Library.LoadsWithoutCuda PROPERTIES
    PASS_REGULAR_EXPRESSION "NEEDED" FAIL_REGULAR_EXPRESSION "NEEDED[^\n]*lib(cu|nv)")
endif()
