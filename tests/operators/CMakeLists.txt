farfold_add_test(test_operators fold_test.cpp)
