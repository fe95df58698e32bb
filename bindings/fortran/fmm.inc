  subroutine APPLY(self, charges, stat, potential, gradient, hessian, dipoles, stream, &
      far_field_only, errmsg, check)
    class(farfold_fmm), intent(in) :: self
    ELEMENT, intent(in), target :: charges(..)
    integer, intent(out) :: stat
    character(*), intent(inout), optional :: errmsg
    ELEMENT, intent(inout), target, optional :: potential(..), gradient(..), hessian(..)
    ELEMENT, intent(in), target, optional :: dipoles(..)
    type(c_ptr), intent(in), optional :: stream
    logical, intent(in), optional :: far_field_only, check
    type(layout) :: arrays
    type(c_inputs) :: inputs
    type(c_outputs) :: outputs

    stat = 0
    arrays = layout_of(self)
    inputs = inputs_of(charges, dipoles, TAG, arrays%sources, stat, errmsg)
    outputs = outputs_of(potential, gradient, hessian, TAG, arrays%targets, stat, errmsg)
    if (stat /= 0) return
    call multiply(self, .false., inputs, outputs, stream, far_field_only, check, stat, errmsg)
  end subroutine

  subroutine TRANSPOSED(self, charges, stat, potential, gradient, hessian, dipoles, stream, &
      far_field_only, errmsg, check)
    class(farfold_fmm), intent(in) :: self
    ELEMENT, intent(in), target :: charges(..)
    integer, intent(out) :: stat
    character(*), intent(inout), optional :: errmsg
    ELEMENT, intent(inout), target, optional :: potential(..), gradient(..), hessian(..)
    ELEMENT, intent(in), target, optional :: dipoles(..)
    type(c_ptr), intent(in), optional :: stream
    logical, intent(in), optional :: far_field_only, check
    type(layout) :: arrays
    type(c_inputs) :: inputs
    type(c_outputs) :: outputs

    stat = 0
    arrays = layout_of(self)
    inputs = inputs_of(charges, dipoles, TAG, arrays%targets, stat, errmsg)
    outputs = outputs_of(potential, gradient, hessian, TAG, arrays%sources, stat, errmsg)
    if (stat /= 0) return
    call multiply(self, .true., inputs, outputs, stream, far_field_only, check, stat, errmsg)
  end subroutine

  subroutine ESTIMATE_ERROR(self, charges, estimate, stat, potential, gradient, hessian, dipoles, &
      samples, stream, errmsg)
    class(farfold_fmm), intent(in) :: self
    ELEMENT, intent(in), target :: charges(..)
    type(farfold_error_estimate), intent(out) :: estimate
    integer, intent(out) :: stat
    character(*), intent(inout), optional :: errmsg
    ELEMENT, intent(in), target, optional :: potential(..), gradient(..), hessian(..)
    ELEMENT, intent(in), target, optional :: dipoles(..)
    integer, intent(in), optional :: samples
    type(c_ptr), intent(in), optional :: stream
    type(layout) :: arrays
    type(c_inputs) :: inputs
    type(c_outputs) :: results
    type(c_estimate) :: errors
    integer(int64) :: count

    stat = 0
    arrays = layout_of(self)
    inputs = inputs_of(charges, dipoles, TAG, arrays%sources, stat, errmsg)
    results = outputs_of(potential, gradient, hessian, TAG, arrays%targets, stat, errmsg)
    if (stat /= 0) return
    count = 1000
    if (present(samples)) count = samples
    errors%struct_size = c_sizeof(errors)
    call check(c_fmm_estimate_error(handle_of(self), inputs, results, count, stream_of(stream), &
        errors), stat, errmsg)
    estimate = farfold_error_estimate(errors%potential, errors%gradient, errors%hessian)
  end subroutine

  subroutine DIRECT_SUM(device, kernel, sources, charges, stat, targets, potential, gradient, &
      hessian, dipoles, exclude_self, stream, errmsg, period, neutralise)
    type(farfold_device), intent(in) :: device
    type(farfold_kernel), intent(in) :: kernel
    real(WP), intent(in), target :: sources(:, :)
    ELEMENT, intent(in), target :: charges(..)
    integer, intent(out) :: stat
    character(*), intent(inout), optional :: errmsg
    real(WP), intent(in), target, optional :: targets(:, :)
    ELEMENT, intent(inout), target, optional :: potential(..), gradient(..), hessian(..)
    ELEMENT, intent(in), target, optional :: dipoles(..)
    logical, intent(in), optional :: exclude_self, neutralise
    real(real64), intent(in), optional :: period(3)
    type(c_ptr), intent(in), optional :: stream
    type(c_points), target :: from, to
    type(c_ptr) :: separate
    type(layout) :: arrays
    type(c_inputs) :: inputs
    type(c_outputs) :: outputs
    type(c_sum_options) :: options

    call view_points(sources, targets, from, to, separate, stat, errmsg)
    arrays = layout_of(kernel)
    arrays%sources%count = from%count
    arrays%targets%count = to%count
    inputs = inputs_of(charges, dipoles, TAG, arrays%sources, stat, errmsg)
    outputs = outputs_of(potential, gradient, hessian, TAG, arrays%targets, stat, errmsg)
    if (stat /= 0) return
    options%struct_size = c_sizeof(options)
    if (present(exclude_self)) options%exclude_self = merge(1, 0, exclude_self)
    if (present(period)) options%period = period
    if (present(neutralise)) options%neutralise = merge(1, 0, neutralise)
    options%stream = stream_of(stream)
    call check(c_direct_sum(handle_of(device), handle_of(kernel), from, separate, inputs, &
        outputs, options), stat, errmsg)
  end subroutine

#undef ELEMENT
#undef WP
#undef TAG
#undef APPLY
#undef TRANSPOSED
#undef ESTIMATE_ERROR
#undef DIRECT_SUM
