add_subdirectory(cpu)
if(FARFOLD_CUDA)
  add_subdirectory(cuda)
endif()
