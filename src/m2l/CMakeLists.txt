target_sources(farfold PRIVATE
  arguments.cpp engine_cache.cpp m2l.cpp schedule.cpp
  dense/blas.cpp dense/gemv.cpp dense/gemv_batched.cpp dense/reference.cpp)
add_subdirectory(cpu)
if(FARFOLD_CUDA)
  target_sources(farfold PRIVATE steps.cu dense/blas_cuda.cpp dense/reference_cuda.cpp)
  target_link_libraries(farfold PRIVATE CUDA::cublas)
  add_subdirectory(cuda)
endif()
