enable_language(C)
find_package(Threads REQUIRED)

set(on_each_device
    m2l_matches_its_definition m2l_takes_each_kind_of_list m2l_takes_strides_and_options
    m2l_takes_pointers_and_host_arrays m2l_takes_given_matrices m2l_transposes
    stages_compose_to_the_far_field fmm_matches_the_direct_sum fmm_splits_near_from_far
    fmm_transposes direct_sum_takes_dipoles_in_a_plane fmm_takes_components fmm_takes_complex_arrays
    stages_take_components_and_complex_arrays periods_give_madelungs_constant
    periods_wrap_the_lists fmm_measures_its_error
    fmm_takes_lattice_vectors fmm_softens fmm_excludes fmm_gives_the_virial)
set(on_the_cpu
    bad_arguments_are_named structs_of_other_versions_work each_thread_has_its_message
    callbacks_keep_their_data_and_traits allocator_gets_back_all kernels_have_their_formulas
    released_fields_keep_their_places options_are_set_by_name)

add_executable(c_test support.c boundary_test.c fmm_test.c m2l_test.c physics_test.c simulation_test.c)
set_target_properties(c_test PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)
target_compile_options(c_test PRIVATE -Wall -Wextra -Wshadow -pedantic-errors)
target_compile_definitions(c_test PRIVATE _POSIX_C_SOURCE=200112L
                                          TEST_WITH_CUDA=$<BOOL:${FARFOLD_CUDA}>)
target_include_directories(c_test PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(c_test PRIVATE farfold::farfold Threads::Threads m
                                     $<TARGET_NAME_IF_EXISTS:CUDA::cudart_static>)

set(table)
foreach(name IN LISTS on_each_device on_the_cpu)
  string(APPEND table "TEST(${name})\n")
  foreach(device cpu cuda)
    if(device STREQUAL cpu OR name IN_LIST on_each_device)
      add_test(NAME C.${name}/${device} COMMAND c_test ${name} ${device})
      set_tests_properties(C.${name}/${device} PROPERTIES SKIP_RETURN_CODE 77
                                                          ENVIRONMENT OMP_WAIT_POLICY=passive)
    endif()
  endforeach()
endforeach()
file(CONFIGURE OUTPUT tests.inc CONTENT "${table}")

add_executable(test_options options_test.cpp)
target_link_libraries(test_options PRIVATE farfold::farfold GTest::gtest_main)
gtest_discover_tests(test_options DISCOVERY_MODE PRE_TEST)

add_test(NAME Header.CompilesAlone/C99
         COMMAND ${CMAKE_C_COMPILER} -std=c99 -fsyntax-only -Wall -Wextra -Wstrict-prototypes
                 -pedantic-errors -Werror -I ${PROJECT_SOURCE_DIR}/include
                 ${CMAKE_CURRENT_BINARY_DIR}/header.c)
file(CONFIGURE OUTPUT header.c CONTENT "#include <farfold/farfold.h>\n")
