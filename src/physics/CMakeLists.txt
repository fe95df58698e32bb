target_sources(farfold PRIVATE built_in.cpp evaluate.cpp functors_cpu.cpp traits.cpp)
if(FARFOLD_CUDA)
  target_sources(farfold PRIVATE functors_cuda.cu)
endif()
