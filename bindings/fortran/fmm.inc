#if defined(INTEGERS)
  ! pairs(2, pair) holds points from 1. `scale` is a scalar, or has one for each pair.
  subroutine NAME(set_exclusions)(self, pairs, stat, scale, stream, errmsg)
    class(farfold_fmm), intent(inout) :: self
    ELEMENT, intent(in), target :: pairs(:, :)
    integer, intent(out) :: stat
    character(*), intent(inout), optional :: errmsg
    real(real64), intent(in), target, optional :: scale(..)
    type(c_ptr), intent(in), optional :: stream
    type(c_array) :: indices, scales
    real(real64) :: for_all

    stat = 0
    indices = view('pairs', pairs, TAG, [2_int64, any_extent], stat, errmsg)
    scales = c_array()
    for_all = 0
    if (present(scale)) then
      select rank (scale)
      rank (0)
        for_all = scale
      end select
      if (rank(scale) > 0) scales = view('scale', scale, f64, [indices%size / 2], stat, errmsg)
    end if
    if (stat /= 0) return
    call relay(c_fmm_set_exclusions(handle_of(self), indices, 1, for_all, scales, &
        stream_of(stream)), stat, errmsg)
  end subroutine
#endif

#if defined(REALS)
  ! `softening` is a scalar, or has a radius for each source.
  subroutine NAME(set_points)(self, sources, stat, targets, stream, errmsg, softening)
    class(farfold_fmm), intent(inout) :: self
    ELEMENT, intent(in), target :: sources(:, :)
    integer, intent(out) :: stat
    character(*), intent(inout), optional :: errmsg
    ELEMENT, intent(in), target, optional :: targets(:, :)
    type(c_ptr), intent(in), optional :: stream
    ELEMENT, intent(in), target, optional :: softening(..)
    type(c_points), target :: from, to
    type(c_points), pointer :: separate
    type(c_array) :: radii

    stat = 0
    call view_points(sources, targets, TAG, from, to, separate, stat, errmsg)
    radii = c_array()
    if (present(softening)) radii = view('softening', softening, TAG, &
        [merge(no_axis, from%count, rank(softening) == 0)], stat, errmsg)
    if (gives_up(self, stat)) return
    call relay(c_fmm_set_points_softened(handle_of(self), from, separate, radii, &
        stream_of(stream)), stat, errmsg)
    if (stat == 0) call set_counts(self, from%count, to%count)
  end subroutine

  subroutine NAME(set_targets)(self, targets, stat, stream, errmsg)
    class(farfold_fmm), intent(inout) :: self
    ELEMENT, intent(in), target :: targets(:, :)
    integer, intent(out) :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_ptr), intent(in), optional :: stream
    type(c_points) :: to

    stat = 0
    to = point_view('targets', targets, TAG, stat, errmsg)
    if (gives_up(self, stat)) return
    call relay(c_fmm_set_targets(handle_of(self), to, stream_of(stream)), stat, errmsg)
    if (stat == 0) call set_counts(self, targets=to%count)
  end subroutine

  ! virial(i, j) is for a strain that adds x(j) to x(i). It is in host memory.
  subroutine NAME(virial)(self, charges, virial, stat, stream, far_field_only, check, errmsg)
    class(farfold_fmm), intent(in) :: self
    ELEMENT, intent(in), target :: charges(:)
    real(real64), intent(inout) :: virial(3, 3)
    integer, intent(out) :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_ptr), intent(in), optional :: stream
    logical, intent(in), optional :: far_field_only, check
    type(c_options) :: options
    type(layout) :: arrays
    type(c_array) :: given

    options = apply_options(far_field_only, check, stat, errmsg)
    arrays = layout_of(self)
    given = view('charges', charges, TAG, [arrays%sources%count], stat, errmsg)
    if (stat /= 0) return
    call relay(c_fmm_virial(handle_of(self), given, virial, stream_of(stream), options), stat, &
        errmsg)
  end subroutine
#endif

#if defined(REALS) || defined(COMPLEXES)
  subroutine NAME(apply)(self, charges, stat, potential, gradient, hessian, dipoles, stream, &
      far_field_only, errmsg, check, virial)
    class(farfold_fmm), intent(in) :: self
    ELEMENT, intent(in), target :: charges(..)
    integer, intent(out) :: stat
    character(*), intent(inout), optional :: errmsg
    ELEMENT, intent(inout), target, optional :: potential(..), gradient(..), hessian(..), virial(..)
    ELEMENT, intent(in), target, optional :: dipoles(..)
    type(c_ptr), intent(in), optional :: stream
    logical, intent(in), optional :: far_field_only, check

    call multiply(self, c_fmm_apply, .false., charges, dipoles, potential, &
        gradient, hessian, TAG, stream, far_field_only, check, stat, errmsg, virial)
  end subroutine

  subroutine NAME(transposed)(self, charges, stat, potential, gradient, hessian, dipoles, stream, &
      far_field_only, errmsg, check)
    class(farfold_fmm), intent(in) :: self
    ELEMENT, intent(in), target :: charges(..)
    integer, intent(out) :: stat
    character(*), intent(inout), optional :: errmsg
    ELEMENT, intent(inout), target, optional :: potential(..), gradient(..), hessian(..)
    ELEMENT, intent(in), target, optional :: dipoles(..)
    type(c_ptr), intent(in), optional :: stream
    logical, intent(in), optional :: far_field_only, check

    call multiply(self, c_fmm_apply_transposed, .true., charges, dipoles, potential, &
        gradient, hessian, TAG, stream, far_field_only, check, stat, errmsg)
  end subroutine

  subroutine NAME(estimate_error)(self, charges, estimate, stat, potential, gradient, hessian, &
      dipoles, samples, stream, errmsg)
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
    type(c_error_estimate) :: errors
    integer(int64) :: count

    stat = 0
    arrays = layout_of(self)
    inputs = inputs_of(charges, dipoles, TAG, arrays%sources, stat, errmsg)
    results = outputs_of(potential, gradient, hessian, TAG, arrays%targets, stat, errmsg)
    if (stat /= 0) return
    count = 1000
    if (present(samples)) count = samples
    errors%struct_size = c_sizeof(errors)
    call relay(c_fmm_estimate_error(handle_of(self), inputs, results, count, stream_of(stream), &
        errors), stat, errmsg)
    estimate = farfold_error_estimate(errors%potential, errors%gradient, errors%hessian)
  end subroutine

  subroutine NAME(direct_sum)(device, kernel, sources, charges, stat, targets, potential, &
      gradient, hessian, dipoles, exclude_self, stream, errmsg, period, neutralise, virial)
    type(farfold_device), intent(in) :: device
    type(farfold_kernel), intent(in) :: kernel
    ELEMENT, intent(in), target :: charges(..)
    real(kind(charges)), intent(in), target :: sources(:, :)
    integer, intent(out) :: stat
    character(*), intent(inout), optional :: errmsg
    real(kind(charges)), intent(in), target, optional :: targets(:, :)
    ELEMENT, intent(inout), target, optional :: potential(..), gradient(..), hessian(..), virial(..)
    ELEMENT, intent(in), target, optional :: dipoles(..)
    logical, intent(in), optional :: exclude_self, neutralise
    real(real64), intent(in), optional :: period(..)
    type(c_ptr), intent(in), optional :: stream
    type(c_points), target :: from, to
    type(c_points), pointer :: separate
    type(layout) :: arrays
    type(c_inputs) :: inputs
    type(c_outputs) :: outputs
    type(setting) :: box
    type(c_options) :: options

    box = period_setting(period, stat, errmsg)
    if (stat /= 0) return
    options = options_of('farfold_direct_sum_options', [ &
        option('exclude_self', flag=exclude_self), &
        option('stream', address=stream), &
        box, &
        option('neutralise', flag=neutralise)], stat, errmsg)
    call view_points(sources, targets, merge(f32, f64, kind(sources) == real32), from, to, &
        separate, stat, errmsg)
    arrays = layout_of(kernel)
    arrays%sources%count = from%count
    arrays%targets%count = to%count
    inputs = inputs_of(charges, dipoles, TAG, arrays%sources, stat, errmsg)
    outputs = outputs_of(potential, gradient, hessian, TAG, arrays%targets, stat, errmsg, virial)
    if (stat /= 0) return
    call relay(c_direct_sum(handle_of(device), handle_of(kernel), from, separate, inputs, &
        outputs, options), stat, errmsg)
  end subroutine
#endif
