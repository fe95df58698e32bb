# The examples build with farfold, or alone against an installed copy:
#   cmake -S examples -B build -DCMAKE_PREFIX_PATH=PREFIX
# Each checks its own result, so ctest runs them too.
cmake_minimum_required(VERSION 3.25)
project(farfold_examples LANGUAGES CXX)
enable_testing()

if(PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
  endif()
  find_package(farfold 0.2 REQUIRED)
  option(FARFOLD_CUDA "Build the examples that need nvcc" ${farfold_WITH_CUDA})
  if(FARFOLD_CUDA)
    enable_language(CUDA)
    find_package(CUDAToolkit REQUIRED)
  endif()
endif()

# add_example(SOURCE [SUFFIX]): SUFFIX ends the test's name, which has "cuda" if it can use a GPU.
function(add_example source)
  cmake_path(GET source STEM name)
  set(test Example.${name}${ARGN})
  add_executable(example_${name} ${source})
  target_link_libraries(example_${name} PRIVATE farfold::farfold)
  # Without a GPU, those that need one return 77. That is a skip unless a GPU is required.
  add_test(NAME ${test}
           COMMAND sh -c [["$0" || exit $((${FARFOLD_REQUIRE_GPU:-0} == 1 ? 1 : $?))]]
                   $<TARGET_FILE:example_${name}>)
  set_tests_properties(${test} PROPERTIES SKIP_RETURN_CODE 77 ENVIRONMENT OMP_WAIT_POLICY=passive)
endfunction()

add_example(far_field.cpp)
add_example(own_kernel.cpp)

if(FARFOLD_CUDA)
  set(either /cuda_or_cpu)
endif()
add_example(swap_in.cpp ${either})
add_example(nbody.cpp ${either})
add_example(own_functor.cpp ${either})

if(FARFOLD_CUDA)
  set_source_files_properties(own_functor.cpp PROPERTIES LANGUAGE CUDA)
  foreach(name nbody own_functor)
    target_compile_definitions(example_${name} PRIVATE EXAMPLE_WITH_CUDA)
    target_link_libraries(example_${name} PRIVATE CUDA::cudart_static)
  endforeach()

  add_example(on_the_gpu.cu /cuda)
  add_example(operator_view.cu /cuda)
  add_example(thrust_vectors.cu /cuda)
endif()

add_subdirectory(c)
if(TARGET farfold::mpi)
  add_subdirectory(mpi)
endif()
if(TARGET farfold::fortran)
  add_subdirectory(fortran)
endif()
