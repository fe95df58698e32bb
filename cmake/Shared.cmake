# The shared library: all of farfold_core, to which bindings/c adds the C functions.
include(cmake/Exports.cmake)

# Gives a shared library the project's version, and the exports of a version script.
function(farfold_publish target exports)
  target_link_options(${target} PRIVATE LINKER:--version-script=${exports})
  set_target_properties(${target} PROPERTIES
    LINK_DEPENDS ${exports}
    VERSION ${PROJECT_VERSION}
    # Before 1.0, each minor version may change the ABI.
    SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
endfunction()

add_library(farfold SHARED ${farfold_exports})
add_library(farfold::farfold ALIAS farfold)
# CMake would refuse the bare feature in a parent project that has only C or Fortran.
target_compile_features(farfold PUBLIC $<$<BOOL:$<CXX_COMPILER_ID>>:cxx_std_20>)
target_include_directories(farfold PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                          $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/kernels/include>)
target_link_libraries(farfold PRIVATE $<LINK_LIBRARY:WHOLE_ARCHIVE,farfold_core>)
set_target_properties(farfold PROPERTIES LINKER_LANGUAGE CXX)
farfold_publish(farfold ${farfold_exports})

include(cmake/CudaStandard.cmake)
farfold_require_cuda_20(farfold)
