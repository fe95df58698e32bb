#include "names.inc"
#define SELF farfold_fmm
#define C_CALL(call) JOIN(c_fmm_,call)
#define TEMPLATE "fmm.inc"

module farfold_solvers
  use farfold_support
  use farfold_devices
  use farfold_kernels
  use farfold_levels
  implicit none
  private
  public :: farfold_fmm, farfold_error_estimate, farfold_direct_sum, fmm_options

  type, extends(object) :: farfold_fmm
  contains
    procedure :: create, set_period, linear, near_pairs, levels, measured_error
    procedure, private :: EACH_REAL(set_points)
    generic :: set_points => EACH_REAL(set_points)
    procedure, private :: EACH_REAL(set_targets)
    generic :: set_targets => EACH_REAL(set_targets)
    procedure, private :: EACH_INTEGER(set_exclusions)
    generic :: set_exclusions => EACH_INTEGER(set_exclusions)
    procedure, private :: EACH_REAL(virial)
    generic :: virial => EACH_REAL(virial)
    procedure, private :: EACH_NUMBER(apply)
    generic :: apply => EACH_NUMBER(apply)
    procedure, private :: EACH_NUMBER(transposed)
    generic :: apply_transposed => EACH_NUMBER(transposed)
    procedure, private :: EACH_NUMBER(estimate_error)
    generic :: estimate_error => EACH_NUMBER(estimate_error)
    procedure, private :: assign
    generic :: assignment(=) => assign
  end type

  type :: farfold_error_estimate
    real(real64) :: potential = 0, gradient = 0, hessian = 0
  end type

  interface farfold_direct_sum
    module procedure EACH_NUMBER(direct_sum)
  end interface

contains

  subroutine create(self, kind, device, kernel, stat, tolerance, derivatives, exclude_self, &
      near_radius, reduced_precision, host_arrays, period, neutralise, right_hand_sides, order, &
      rank, leaf_size, errmsg)
    class(farfold_fmm), intent(inout) :: self
    integer, intent(in) :: kind
    type(farfold_device), intent(in) :: device
    type(farfold_kernel), intent(in) :: kernel
    integer, intent(out) :: stat
    character(*), intent(inout), optional :: errmsg
    real(real64), intent(in), optional :: tolerance, near_radius, period(..)
    logical, intent(in), optional :: derivatives, exclude_self, reduced_precision, host_arrays, &
        neutralise
    integer, intent(in), optional :: right_hand_sides, order, rank, leaf_size
    type(c_options) :: options
    type(layout) :: arrays
    type(c_ptr) :: handle

    options = fmm_options(tolerance, derivatives, exclude_self, near_radius, reduced_precision, &
        host_arrays, period, neutralise, right_hand_sides, order, rank, leaf_size, stat, errmsg)
    arrays = layout_of(kernel)
    arrays%precision = precision_of(kind, stat, errmsg)
    if (stat /= 0) return
    call relay(c_fmm_create(arrays%precision, handle_of(device), handle_of(kernel), options, &
        handle), stat, errmsg)
    call adopt(self, handle, c_fmm_destroy, arrays, stat, errmsg)
  end subroutine

  function fmm_options(tolerance, derivatives, exclude_self, near_radius, reduced_precision, &
      host_arrays, period, neutralise, right_hand_sides, order, rank, leaf_size, stat, errmsg) &
      result(options)
    real(real64), intent(in), optional :: tolerance, near_radius, period(..)
    logical, intent(in), optional :: derivatives, exclude_self, reduced_precision, host_arrays, &
        neutralise
    integer, intent(in), optional :: right_hand_sides, order, rank, leaf_size
    integer, intent(out) :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_options) :: options
    type(setting) :: box

    box = period_setting(period, stat, errmsg)
    if (stat /= 0) return
    options = options_of('farfold_fmm_options', [ &
        option('tolerance', real=tolerance), &
        option('derivatives', flag=derivatives), &
        option('exclude_self', flag=exclude_self), &
        option('near_radius', real=near_radius), &
        option('reduced_precision', flag=reduced_precision), &
        option('host_arrays', flag=host_arrays), &
        box, &
        option('neutralise', flag=neutralise), &
        option('right_hand_sides', integer=right_hand_sides), &
        option('order', integer=order), &
        option('rank', integer=rank), &
        option('leaf_size', integer=leaf_size)], stat, errmsg)
  end function

  ! Whether `stat` is a failure. The other ranks of a plan across ranks then hear of it.
  logical function gives_up(self, stat)
    class(farfold_fmm), intent(in) :: self
    integer, intent(in) :: stat

    gives_up = stat /= 0
    if (gives_up) gives_up = c_fmm_abandon(handle_of(self), &
        'an argument has the wrong shape' // c_null_char) /= 0
  end function

  subroutine set_period(self, period, stat, errmsg)
    class(farfold_fmm), intent(inout) :: self
    real(real64), intent(in) :: period(..)
    integer, intent(out) :: stat
    character(*), intent(inout), optional :: errmsg
    type(setting), target :: box

    box = period_setting(period, stat, errmsg)
    if (gives_up(self, stat)) return
    call relay(c_fmm_set_period(handle_of(self), c_array(c_loc(box%words), box%size, 0, f64)), &
        stat, errmsg)
  end subroutine

  subroutine linear(self, other, stat, stream, errmsg)
    class(farfold_fmm), intent(in) :: self
    type(farfold_fmm), intent(inout) :: other
    integer, intent(out) :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_ptr), intent(in), optional :: stream
    type(c_ptr) :: handle

    call relay(c_fmm_linear(handle_of(self), stream_of(stream), handle), stat, errmsg)
    call adopt(other, handle, c_fmm_destroy, layout_of(self), stat, errmsg)
  end subroutine

  ! Target i's near sources are columns(row_offsets(i):row_offsets(i + 1) - 1). Both arrays are in
  ! host memory, so a plan on CUDA needs `host_arrays`.
  subroutine near_pairs(self, row_offsets, columns, stat, stream, errmsg)
    class(farfold_fmm), intent(in) :: self
    integer(int64), allocatable, intent(out), target :: row_offsets(:)
    integer(int32), allocatable, intent(out), target :: columns(:)
    integer, intent(out) :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_ptr), intent(in), optional :: stream
    type(layout) :: arrays
    type(c_array) :: rows, entries
    integer(int64) :: count

    call relay(c_fmm_near_pair_count(handle_of(self), stream_of(stream), count), stat, errmsg)
    if (stat /= 0) return
    arrays = layout_of(self)
    allocate (row_offsets(arrays%targets%count + 1), columns(count), stat=stat)
    call check_allocation('the near pairs', stat, errmsg)
    if (stat /= 0) return
    rows = view('row_offsets', row_offsets, i64, [any_extent], stat, errmsg)
    entries = view('columns', columns, i32, [any_extent], stat, errmsg)
    call relay(c_fmm_near_pairs(handle_of(self), rows, entries, stream_of(stream)), stat, errmsg)
    if (stat /= 0) return
    row_offsets(:) = row_offsets + 1
    columns(:) = columns + 1
  end subroutine

  ! What the last check found. `measured` is false if there has been none.
  subroutine measured_error(self, estimate, measured, stat, errmsg)
    class(farfold_fmm), intent(in) :: self
    type(farfold_error_estimate), intent(out) :: estimate
    logical, intent(out) :: measured
    integer, intent(out) :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_error_estimate) :: errors
    integer(c_int) :: found

    found = 0
    errors%struct_size = c_sizeof(errors)
    call relay(c_fmm_measured_error(handle_of(self), errors, found), stat, errmsg)
    estimate = farfold_error_estimate(errors%potential, errors%gradient, errors%hessian)
    measured = found /= 0
  end subroutine

  ! `separate` points to `to`, or is null where the sources are their own targets.
  subroutine view_points(sources, targets, type, from, to, separate, stat, errmsg)
    type(*), target :: sources(..)
    type(*), target, optional :: targets(..)
    integer(c_int), intent(in) :: type
    type(c_points), intent(out), target :: from, to
    type(c_points), intent(out), pointer :: separate
    integer, intent(inout) :: stat
    character(*), intent(inout), optional :: errmsg

    from = point_view('sources', sources, type, stat, errmsg)
    to = from
    separate => null()
    if (.not. present(targets)) return
    to = point_view('targets', targets, type, stat, errmsg)
    separate => to
  end subroutine

  type(c_options) function apply_options(far_field_only, check, stat, errmsg)
    logical, intent(in), optional :: far_field_only, check
    integer, intent(out) :: stat
    character(*), intent(inout), optional :: errmsg

    apply_options = options_of('farfold_fmm_apply_options', [ &
        option('far_field_only', flag=far_field_only), &
        option('skip_check', unless=check)], stat, errmsg)
  end function

  subroutine multiply(self, product, transposed, charges, dipoles, potential, gradient, hessian, &
      type, stream, far_field_only, check, stat, errmsg, virial)
    class(farfold_fmm), intent(in) :: self
    procedure(c_fmm_apply) :: product
    logical, intent(in) :: transposed
    type(*), target :: charges(..)
    type(*), target, optional :: dipoles(..), potential(..), gradient(..), hessian(..), virial(..)
    integer(c_int), intent(in) :: type
    type(c_ptr), intent(in), optional :: stream
    logical, intent(in), optional :: far_field_only, check
    integer, intent(out) :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_options) :: options
    type(layout) :: arrays
    type(c_inputs) :: inputs
    type(c_outputs) :: outputs

    options = apply_options(far_field_only, check, stat, errmsg)
    arrays = layout_of(self)
    if (transposed) arrays = layout(sources=arrays%targets, targets=arrays%sources)
    inputs = inputs_of(charges, dipoles, type, arrays%sources, stat, errmsg)
    outputs = outputs_of(potential, gradient, hessian, type, arrays%targets, stat, errmsg, virial)
    if (gives_up(self, stat)) return
    call relay(product(handle_of(self), inputs, outputs, stream_of(stream), options), stat, errmsg)
  end subroutine

#include "assign.inc"
#include "levels.inc"
#include "each_type.inc"

end module
