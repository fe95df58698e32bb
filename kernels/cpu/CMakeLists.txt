target_sources(farfold PRIVATE gemm.cpp)
target_link_libraries(farfold PRIVATE hwy::hwy)
