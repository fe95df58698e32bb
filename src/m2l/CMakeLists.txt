target_sources(farfold_core PRIVATE
  arguments.cpp check.cpp engine_cache.cpp lattice_pass.cpp m2l.cpp
  refinement.cpp schedule.cpp dense/blas.cpp)
add_subdirectory(cpu)
if(FARFOLD_CUDA)
  target_sources(farfold_core PRIVATE steps.cu)
  target_link_libraries(farfold_core PRIVATE CUDA::cublas)
  add_subdirectory(cuda)
endif()
