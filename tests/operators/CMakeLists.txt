farfold_add_test(test_operators
  accuracy_test.cpp dense_test.cpp fold_test.cpp kernel_test.cpp operators_test.cpp scenarios.cpp
  spectrum_test.cpp)
