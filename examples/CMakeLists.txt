# Each example checks its own result, so ctest runs them too.
foreach(name far_field own_kernel)
  add_executable(example_${name} ${name}.cpp)
  target_link_libraries(example_${name} PRIVATE farfold::farfold)
  add_test(NAME Example.${name} COMMAND example_${name})
endforeach()

if(FARFOLD_CUDA)
  add_executable(example_on_the_gpu on_the_gpu.cu)
  target_link_libraries(example_on_the_gpu PRIVATE farfold::farfold)
  # Without a GPU it returns 77, which is a skip unless one is required.
  add_test(NAME Example.on_the_gpu/cuda
           COMMAND sh -c [["$0" || exit $((${FARFOLD_REQUIRE_GPU:-0} == 1 ? 1 : $?))]]
                   $<TARGET_FILE:example_on_the_gpu>)
  set_tests_properties(Example.on_the_gpu/cuda PROPERTIES SKIP_RETURN_CODE 77)
endif()
