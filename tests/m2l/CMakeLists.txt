farfold_add_test(test_m2l
  apply_test.cpp check_test.cpp components_test.cpp embedding_test.cpp lattice_test.cpp
  matrices_test.cpp methods_test.cpp periodic_test.cpp plan_test.cpp problem.cpp range_test.cpp
  reference_test.cpp refusal_test.cpp sweep_test.cpp transpose_test.cpp variant.cpp)
if(FARFOLD_CUDA)
  target_sources(test_m2l PRIVATE stream_test.cpp thrust_test.cu)
endif()
# The oracles are optimised; the tests' own bodies would only take longer to build.
set_source_files_properties(
  apply_test.cpp check_test.cpp components_test.cpp embedding_test.cpp matrices_test.cpp
  methods_test.cpp plan_test.cpp range_test.cpp refusal_test.cpp stream_test.cpp
  sweep_test.cpp transpose_test.cpp PROPERTIES COMPILE_OPTIONS -O0)
