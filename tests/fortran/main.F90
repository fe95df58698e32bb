! fortran_test NAME cpu|cuda runs one test, and returns 77 if it needs a GPU and there is none.
program main
  use device_test
  use fmm_test
  use object_test
  use physics_test
  use simulation_test
  implicit none
  character(64) :: name, place, required
  integer :: seeds, i

  call get_command_argument(1, name)
  call get_command_argument(2, place)
  call get_environment_variable('FARFOLD_REQUIRE_GPU', required)
  on_cuda = place == 'cuda'
  if (on_cuda) then
    if (farfold_cuda_count() == 0 .and. required /= '1') stop 77
    call device%cuda(stat, errmsg=message); call ok()
  else
    call device%cpu(stat, errmsg=message); call ok()
  end if
  call random_seed(size=seeds)
  call random_seed(put=[(i, i = 1, seeds)])

  select case (name)
  case ('m2l_matches_its_definition'); call m2l_matches_its_definition()
  case ('m2l_takes_lists_and_pointers'); call m2l_takes_lists_and_pointers()
  case ('m2l_takes_given_matrices'); call m2l_takes_given_matrices()
  case ('m2l_transposes'); call m2l_transposes()
  case ('fmm_matches_the_direct_sum'); call fmm_matches_the_direct_sum()
  case ('fmm_splits_near_from_far'); call fmm_splits_near_from_far()
  case ('fmm_transposes'); call fmm_transposes()
  case ('fmm_measures_its_error'); call fmm_measures_its_error()
  case ('stages_compose_to_the_far_field'); call stages_compose_to_the_far_field()
  case ('bad_arguments_are_named'); call bad_arguments_are_named()
  case ('each_thread_has_its_message'); call each_thread_has_its_message()
  case ('the_last_owner_frees'); call the_last_owner_frees()
  case ('kernels_have_their_formulas'); call kernels_have_their_formulas()
  case ('fmm_takes_dipoles_in_a_plane'); call fmm_takes_dipoles_in_a_plane()
  case ('fmm_takes_components'); call fmm_takes_components()
  case ('fmm_takes_complex_arrays'); call fmm_takes_complex_arrays()
  case ('periods_give_madelungs_constant'); call periods_give_madelungs_constant()
  case ('fmm_takes_lattice_vectors'); call fmm_takes_lattice_vectors()
  case ('fmm_softens'); call fmm_softens()
  case ('fmm_excludes'); call fmm_excludes()
  case ('fmm_gives_the_virial'); call fmm_gives_the_virial()
  case ('stages_take_components_and_complex_arrays')
    call stages_take_components_and_complex_arrays()
#if TEST_WITH_CUDA
  case ('device_arrays_pass_through'); call device_arrays_pass_through()
#endif
  case default; error stop 'no such test'
  end select
  call device%destroy()
end program
