farfold_add_test(test_bench
  cli_test.cpp columns_test.cpp fmm_test.cpp m2l_test.cpp npy_test.cpp pqr_test.cpp
  problem_test.cpp)
target_link_libraries(test_bench PRIVATE farfold_bench nlohmann_json::nlohmann_json)
# src, tests and bench have directories of the same names.
target_include_directories(test_bench BEFORE PRIVATE ${PROJECT_SOURCE_DIR}/bench)
# These only call the code under test, and optimising them would triple their build time.
target_compile_options(test_bench PRIVATE -O0)

find_package(Python3 COMPONENTS Interpreter)
if(Python3_FOUND)
  add_test(NAME BenchScripts COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/scripts_test.py)
  set_tests_properties(BenchScripts PROPERTIES
    ENVIRONMENT FARFOLD_BENCH=$<TARGET_FILE:farfold-bench> SKIP_REGULAR_EXPRESSION "skipped=")
endif()
