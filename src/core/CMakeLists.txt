target_sources(farfold_core PRIVATE
  device.cpp interrupt.cpp large_array.cpp memory.cpp nvtx_range.cpp pool.cpp readback.cpp
  staging.cpp)
if(FARFOLD_CUDA)
  target_sources(farfold_core PRIVATE cuda_libraries.cpp runtime_cuda.cpp)
else()
  target_sources(farfold_core PRIVATE runtime_none.cpp)
endif()
