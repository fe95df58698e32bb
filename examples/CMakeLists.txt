# Each example checks its own result, so ctest runs them too.
foreach(name far_field own_kernel)
  add_executable(example_${name} ${name}.cpp)
  target_link_libraries(example_${name} PRIVATE farfold::farfold)
  add_test(NAME Example.${name} COMMAND example_${name})
endforeach()

# These use the GPU if there is one.
foreach(name nbody own_functor)
  add_executable(example_${name} ${name}.cpp)
  target_link_libraries(example_${name} PRIVATE farfold::farfold)
  set(test Example.${name})
  if(FARFOLD_CUDA)
    target_compile_definitions(example_${name} PRIVATE EXAMPLE_WITH_CUDA)
    target_link_libraries(example_${name} PRIVATE CUDA::cudart_static)
    string(APPEND test /cuda_or_cpu)
  endif()
  add_test(NAME ${test} COMMAND example_${name})
  if(FARFOLD_BUILD_TESTS)
    set_tests_properties(${test} PROPERTIES ENVIRONMENT OMP_WAIT_POLICY=passive)
  endif()
endforeach()

if(FARFOLD_CUDA)
  set_source_files_properties(own_functor.cpp PROPERTIES LANGUAGE CUDA)

  add_executable(example_on_the_gpu on_the_gpu.cu)
  target_link_libraries(example_on_the_gpu PRIVATE farfold::farfold)
  # Without a GPU it returns 77, which is a skip unless one is required.
  add_test(NAME Example.on_the_gpu/cuda
           COMMAND sh -c [["$0" || exit $((${FARFOLD_REQUIRE_GPU:-0} == 1 ? 1 : $?))]]
                   $<TARGET_FILE:example_on_the_gpu>)
  set_tests_properties(Example.on_the_gpu/cuda PROPERTIES SKIP_RETURN_CODE 77)
endif()
