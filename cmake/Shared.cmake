# The shared library: all of farfold_core, to which bindings/c adds the C functions.
include(cmake/Exports.cmake)

add_library(farfold SHARED ${farfold_exports})
add_library(farfold::farfold ALIAS farfold)
# CMake would refuse the bare feature in a parent project that has only C or Fortran.
target_compile_features(farfold PUBLIC $<$<BOOL:$<CXX_COMPILER_ID>>:cxx_std_20>)
target_include_directories(farfold PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                          $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/kernels/include>)
target_link_libraries(farfold PRIVATE $<LINK_LIBRARY:WHOLE_ARCHIVE,farfold_core>)
target_link_options(farfold PRIVATE LINKER:--version-script=${farfold_exports})
set_target_properties(farfold PROPERTIES
  LINKER_LANGUAGE CXX
  LINK_DEPENDS ${farfold_exports}
  VERSION ${PROJECT_VERSION}
  # Before 1.0, each minor version may change the ABI.
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})

include(cmake/CudaStandard.cmake)
farfold_require_cuda_20(farfold)
