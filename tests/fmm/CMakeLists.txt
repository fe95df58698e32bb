set(bodies balance_test.cpp cases_test.cpp check_test.cpp refining_test.cpp
           embedding_test.cpp kernel_test.cpp periodic_test.cpp periodic_copies_test.cpp
           periodic_direct_test.cpp physics_test.cpp plan_test.cpp refusal_test.cpp setup_test.cpp stages_test.cpp
           lone_source_test.cpp sweep_test.cpp transpose_test.cpp)
list(APPEND bodies evaluate_test.cpp heap_test.cpp precision_test.cpp process_test.cpp waves_test.cpp)
farfold_add_test(test_fmm ${bodies} functors.cpp harness.cpp oracle.cpp periodic_sums.cpp)
if(FARFOLD_CUDA)
  target_sources(test_fmm PRIVATE functors.cu stream_test.cpp)
endif()
# The oracles are optimised; the tests' own bodies would only take longer to build.
set_source_files_properties(${bodies} stream_test.cpp PROPERTIES COMPILE_OPTIONS -O0)
