farfold_add_test(test_core array_view_test.cpp cell_test.cpp memory_test.cpp)
