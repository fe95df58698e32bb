target_sources(farfold_core PRIVATE
  arguments.cpp check.cpp engine_cache.cpp m2l.cpp refinement.cpp schedule.cpp dense/blas.cpp
  cpu/compressed_engine.cpp cpu/packed_basis.cpp cpu/packed_matrices.cpp cpu/pruning.cpp)
if(FARFOLD_CUDA)
  target_sources(farfold_core PRIVATE
    steps.cu cuda/compressed_engine.cpp cuda/device_basis.cpp cuda/device_matrices.cpp
    cuda/pack_steps.cu)
endif()
