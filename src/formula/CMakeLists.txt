# Apart from the library, since src/physics runs them while that is built.
add_library(farfold_formulas OBJECT
  complex.cpp core.cpp derive.cpp differentiate.cpp expansion.cpp formula.cpp graph.cpp
  interpreter.cpp jumps.cpp limits.cpp matrix.cpp metric.cpp program.cpp series.cpp source.cpp
  symbolic.cpp)
target_include_directories(farfold_formulas PUBLIC
  $<TARGET_PROPERTY:farfold_core,INTERFACE_INCLUDE_DIRECTORIES>)
target_compile_options(farfold_formulas PUBLIC $<TARGET_PROPERTY:farfold_core,COMPILE_OPTIONS>)
target_link_libraries(farfold_formulas PUBLIC farfold_internals)
if(FARFOLD_PRECOMPILE_HEADERS)
  target_precompile_headers(farfold_formulas PRIVATE ${farfold_precompiled})
endif()
target_sources(farfold_core PRIVATE $<TARGET_OBJECTS:farfold_formulas>)

if(FARFOLD_CUDA)
  target_sources(farfold_core PRIVATE nvrtc.cpp)

  # NVRTC compiles the same loops as nvcc, from a copy of their headers inside the library.
  set(embedded)
  file(GLOB loops RELATIVE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/kernels/include/farfold/p2p/*)
  list(FILTER loops EXCLUDE REGEX "/(cpu|direct|launch)[.]")
  foreach(path src/formula/standard.cuh include/farfold/cell.hpp ${loops})
    file(READ ${PROJECT_SOURCE_DIR}/${path} text)
    string(REGEX MATCH "(farfold/.*|formula/.*)" name ${path})
    string(APPEND embedded "{\"${CMAKE_MATCH_1}\", R\"header(${text})header\"},\n")
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${path})
  endforeach()
  file(CONFIGURE OUTPUT direct_headers.inc CONTENT "@embedded@" @ONLY)
  set_source_files_properties(nvrtc.cpp TARGET_DIRECTORY farfold_core
    PROPERTIES INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR})
endif()
