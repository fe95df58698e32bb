set(bodies allocation_test.cpp endurance_test.cpp large_array_test.cpp limits_test.cpp
           random_test.cpp)
farfold_add_test(test_load ${bodies} draw.cpp fmm_cases.cpp m2l_cases.cpp scenes.cpp
                 simulations.cpp ../fmm/exact_sums.cpp ../fmm/harness.cpp ../fmm/promise.cpp)
if(FARFOLD_CUDA)
  target_sources(test_load PRIVATE contention_test.cu)
endif()
set_property(DIRECTORY APPEND PROPERTY TEST_INCLUDE_FILES ${CMAKE_CURRENT_SOURCE_DIR}/alone.cmake)
# Optimising these further would only take longer to build.
set_source_files_properties(${bodies} draw.cpp PROPERTIES COMPILE_OPTIONS -O0)
set_source_files_properties(fmm_cases.cpp m2l_cases.cpp scenes.cpp simulations.cpp
                            PROPERTIES COMPILE_OPTIONS -O1)
