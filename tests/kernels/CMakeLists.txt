farfold_add_test(test_kernels basis_test.cpp cpu_engine_test.cpp modes_test.cpp product_test.cpp)
target_link_libraries(test_kernels PRIVATE hwy::hwy)
# The loops under test are in the library; optimising the tests would only take longer to build.
target_compile_options(test_kernels PRIVATE -O0)
