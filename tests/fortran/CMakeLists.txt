add_executable(fortran_test support.f90 m2l_test.f90 fmm_test.f90 object_test.f90 device_test.F90
                            physics_test.f90 simulation_test.f90 main.F90)
target_compile_definitions(fortran_test PRIVATE TEST_WITH_CUDA=$<BOOL:${FARFOLD_CUDA}>)
find_package(Threads REQUIRED)
target_link_libraries(fortran_test PRIVATE farfold::fortran Threads::Threads
                                           $<TARGET_NAME_IF_EXISTS:CUDA::cudart_static>)

enable_language(C)
add_executable(write_options_test write_options_test.c)
target_include_directories(write_options_test PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_compile_definitions(write_options_test PRIVATE TEST_WITH_MPI=$<BOOL:${FARFOLD_MPI}>)
add_custom_command(OUTPUT options_test.f90 COMMAND write_options_test > options_test.f90
                   DEPENDS write_options_test)
add_executable(fortran_options_test options_test.f90 options_spy.c)
target_link_libraries(fortran_options_test PRIVATE farfold::fortran
                                                   $<TARGET_NAME_IF_EXISTS:farfold::mpi>)
add_test(NAME Fortran.has_each_option_with_its_default COMMAND fortran_options_test)

if(FARFOLD_FMM3D)
  add_executable(fortran_fmm3d_test fmm3d_test.f90)
  target_link_libraries(fortran_fmm3d_test PRIVATE farfold::fmm3d)
  add_test(NAME Fortran.calls_fmm3d COMMAND fortran_fmm3d_test)
  set_tests_properties(Fortran.calls_fmm3d PROPERTIES ENVIRONMENT OMP_WAIT_POLICY=passive)
endif()

if(CMAKE_Fortran_COMPILER_ID STREQUAL GNU)
  target_compile_options(fortran_test PRIVATE -frecursive)
  if(FARFOLD_FMM3D)
    target_compile_options(fortran_fmm3d_test PRIVATE -frecursive)
  endif()
  # These programs also run on a machine that has a GPU and no Fortran runtime.
  execute_process(COMMAND ${CMAKE_Fortran_COMPILER} -print-file-name=libquadmath.a
                  OUTPUT_VARIABLE quadmath OUTPUT_STRIP_TRAILING_WHITESPACE)
  foreach(program fortran_test fortran_options_test fortran_fmm3d_test example_fortran_lists)
    if(TARGET ${program} AND EXISTS ${quadmath})
      target_link_libraries(${program} PRIVATE -static-libgfortran -l:libgfortran.a ${quadmath})
    endif()
  endforeach()
endif()

function(add_fortran_tests device)
  foreach(name IN LISTS ARGN)
    add_test(NAME Fortran.${name}/${device} COMMAND fortran_test ${name} ${device})
    set_tests_properties(Fortran.${name}/${device}
                         PROPERTIES SKIP_RETURN_CODE 77 ENVIRONMENT OMP_WAIT_POLICY=passive)
  endforeach()
endfunction()

set(on_each_device
    m2l_matches_its_definition m2l_takes_lists_and_pointers m2l_takes_given_matrices m2l_transposes
    fmm_matches_the_direct_sum fmm_splits_near_from_far fmm_transposes fmm_takes_dipoles_in_a_plane
    fmm_measures_its_error
    fmm_takes_components fmm_takes_complex_arrays stages_take_components_and_complex_arrays
    periods_give_madelungs_constant
    fmm_takes_lattice_vectors fmm_softens fmm_excludes fmm_gives_the_virial)
add_fortran_tests(cpu ${on_each_device} stages_compose_to_the_far_field bad_arguments_are_named
                  each_thread_has_its_message the_last_owner_frees kernels_have_their_formulas)
add_fortran_tests(cuda ${on_each_device} device_arrays_pass_through)
