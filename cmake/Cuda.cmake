# Uses CUDA when there is a compiler for it, unless FARFOLD_CUDA says otherwise.
if(NOT DEFINED FARFOLD_CUDA)
  include(CheckLanguage)
  check_language(CUDA)
endif()
if(CMAKE_CUDA_COMPILER)
  set(farfold_found_cuda ON)
endif()
option(FARFOLD_CUDA "Build the CUDA back end" ${farfold_found_cuda})
if(NOT FARFOLD_CUDA)
  return()
endif()

set(farfold_wanted "$ENV{CUDAARCHS}")
if(DEFINED CMAKE_CUDA_ARCHITECTURES)
  set(farfold_wanted "${CMAKE_CUDA_ARCHITECTURES}")
endif()
# Until the choice below, so that CMake tries the compiler on no architecture that it would refuse.
set(CMAKE_CUDA_ARCHITECTURES OFF)
# CMake 3.25 does not know that nvcc has C++20.
if(NOT CMAKE_CUDA20_STANDARD_COMPILE_OPTION)
  add_compile_options($<$<COMPILE_LANGUAGE:CUDA>:-std=c++20>)
endif()
enable_language(CUDA)
find_package(CUDAToolkit 12.8 REQUIRED)

include(cmake/Architectures.cmake)
block(PROPAGATE CMAKE_CUDA_ARCHITECTURES)
  execute_process(COMMAND nvidia-smi --query-gpu=compute_cap --format=csv,noheader
                  RESULT_VARIABLE failed OUTPUT_VARIABLE cards ERROR_QUIET)
  if(failed)
    set(cards "")
  endif()
  string(REPLACE "." "" cards "${cards}")
  string(REGEX MATCHALL "[0-9]+" cards "${cards}")
  execute_process(COMMAND ${CUDAToolkit_NVCC_EXECUTABLE} --list-gpu-code OUTPUT_VARIABLE known
                  COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCHALL "[0-9]+" known "${known}")
  farfold_choose_architectures(CMAKE_CUDA_ARCHITECTURES "${farfold_wanted}" "${cards}" "${known}")
  if(CMAKE_CUDA_ARCHITECTURES STREQUAL "")
    message(FATAL_ERROR "CMAKE_CUDA_ARCHITECTURES is '${farfold_wanted}', which here names no "
                        "architecture from 75 on. Name one, or set FARFOLD_CUDA=OFF.")
  endif()
endblock()
message(STATUS "farfold's CUDA architectures: ${CMAKE_CUDA_ARCHITECTURES}")
if(PROJECT_IS_TOP_LEVEL)
  set(CMAKE_CUDA_ARCHITECTURES ${CMAKE_CUDA_ARCHITECTURES} CACHE STRING "CUDA architectures")
endif()

# NVRTC and cuBLAS are opened at run time, through the RUNPATH.
cmake_path(GET CUDA_nvrtc_LIBRARY PARENT_PATH farfold_cuda_libraries)
list(APPEND CMAKE_BUILD_RPATH ${farfold_cuda_libraries})
