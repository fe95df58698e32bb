target_sources(farfold_core PRIVATE
  agreement.cpp codec.cpp directory.cpp mailbox.cpp own_cells.cpp partition.cpp plan.cpp product.cpp
  wire_bases.cpp)
if(FARFOLD_CUDA)
  target_sources(farfold_core PRIVATE steps.cu)
endif()
