target_sources(farfold_core PRIVATE
  centres.cpp inputs.cpp interactions.cpp octree.cpp root_cube.cpp find_top.cpp workspace.cpp
  backend/cpu.cpp portable/bounds.cpp portable/builder.cpp portable/families.cpp
  portable/given_lists.cpp portable/idle_targets.cpp portable/nodes.cpp portable/omitted_cells.cpp
  portable/standard_lists.cpp portable/transposed_lists.cpp)
if(FARFOLD_CUDA)
  target_sources(farfold_core PRIVATE backend/cuda.cu portable/on_cuda.cu)
  set_source_files_properties(backend/cuda.cu portable/on_cuda.cu TARGET_DIRECTORY farfold_core
    PROPERTIES COMPILE_OPTIONS "--extended-lambda;--expt-relaxed-constexpr")
endif()
