target_sources(farfold_core PRIVATE gemm.cpp loops.cpp stages.cpp)
target_link_libraries(farfold_core PRIVATE hwy::hwy)
