! The one module that programs use. The others are its parts.
module farfold
  use farfold_support, only: farfold_success, farfold_invalid_argument, farfold_wrong_memory, &
      farfold_not_finite, farfold_unsupported, farfold_unreachable_tolerance, &
      farfold_out_of_memory, farfold_no_device, farfold_device_failure, farfold_internal_error
  use farfold_devices
  use farfold_kernels
  use farfold_operator_sets
  use farfold_lists
  use farfold_trees
  use farfold_levels
  use farfold_m2l_plans, only: farfold_m2l
  use farfold_stage_plans
  use farfold_solvers, only: farfold_fmm, farfold_error_estimate, farfold_direct_sum
  implicit none
end module
