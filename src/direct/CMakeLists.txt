target_sources(farfold_core PRIVATE
  core.cpp derive.cpp expansion.cpp formula.cpp graph.cpp interpreter.cpp limits.cpp metric.cpp
  program.cpp series.cpp symbolic.cpp)
if(FARFOLD_CUDA)
  target_sources(farfold_core PRIVATE cuda_source.cpp nvrtc.cpp)
  target_link_libraries(farfold_core PRIVATE CUDA::nvrtc)

  # NVRTC compiles the same loops as nvcc, from a copy of their headers inside the library.
  set(embedded)
  foreach(path src/direct/standard.cuh include/farfold/cell.hpp
               include/farfold/cuda/direct_tile.hpp include/farfold/cuda/direct_warp.cuh
               include/farfold/detail/direct_job.hpp include/farfold/detail/dual.hpp
               include/farfold/detail/elementary.hpp include/farfold/detail/number.hpp
               include/farfold/detail/pairs.hpp include/farfold/detail/vectors.hpp)
    file(READ ${PROJECT_SOURCE_DIR}/${path} text)
    string(REGEX MATCH "^[a-z]+/(.*)" name ${path})
    string(APPEND embedded "{\"${CMAKE_MATCH_1}\", R\"header(${text})header\"},\n")
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${path})
  endforeach()
  file(CONFIGURE OUTPUT direct_headers.inc CONTENT "@embedded@" @ONLY)
  set_source_files_properties(nvrtc.cpp TARGET_DIRECTORY farfold_core
    PROPERTIES INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR})
endif()
