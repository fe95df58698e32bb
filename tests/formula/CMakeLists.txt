set(bodies formula_test.cpp matrix_test.cpp parameter_test.cpp series_test.cpp shapes_test.cpp values_test.cpp zero_test.cpp)
if(FARFOLD_CUDA)
  list(APPEND bodies nvrtc_test.cpp)
endif()
farfold_add_test(test_formula ${bodies} cancelling.cpp jobs.cpp numbers_test.cpp)
set_source_files_properties(${bodies} fast_math_test.cpp PROPERTIES COMPILE_OPTIONS -O0)

# A program of its own, since the linker may give the library this file's inline functions.
farfold_add_test(test_fast_math fast_math.cpp fast_math_test.cpp jobs.cpp)
set_source_files_properties(fast_math.cpp PROPERTIES COMPILE_OPTIONS "-O3;-ffast-math")
