target_sources(farfold PRIVATE basis.cpp gemm.cpp modes.cpp product.cpp stages.cpp)
target_link_libraries(farfold PRIVATE hwy::hwy)
