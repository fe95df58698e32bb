target_sources(farfold_core PRIVATE
  arguments.cpp bound_product.cpp check.cpp engine_cache.cpp lattice_pass.cpp m2l.cpp
  refinement.cpp schedule.cpp
  dense/blas.cpp dense/gemv.cpp dense/gemv_batched.cpp dense/reference.cpp)
add_subdirectory(cpu)
if(FARFOLD_CUDA)
  target_sources(farfold_core PRIVATE steps.cu dense/blas_cuda.cpp dense/reference_cuda.cpp)
  target_link_libraries(farfold_core PRIVATE CUDA::cublas)
  add_subdirectory(cuda)
endif()
