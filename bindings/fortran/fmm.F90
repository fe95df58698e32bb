module farfold_solvers
  use farfold_support
  use farfold_devices
  use farfold_kernels
  use farfold_levels
  implicit none
  private
  public :: farfold_fmm, farfold_error_estimate, farfold_direct_sum

  type, extends(object) :: farfold_fmm
  contains
    procedure :: create, linear, near_pairs, levels, measured_error
    procedure, private :: set_points_real32, set_points_real64
    generic :: set_points => set_points_real32, set_points_real64
    procedure, private :: set_targets_real32, set_targets_real64
    generic :: set_targets => set_targets_real32, set_targets_real64
    procedure, private :: apply_real32, apply_real64, apply_complex32, apply_complex64
    generic :: apply => apply_real32, apply_real64, apply_complex32, apply_complex64
    procedure, private :: transposed_real32, transposed_real64, transposed_complex32, &
        transposed_complex64
    generic :: apply_transposed => transposed_real32, transposed_real64, transposed_complex32, &
        transposed_complex64
    procedure, private :: estimate_error_real32, estimate_error_real64, estimate_error_complex32, &
        estimate_error_complex64
    generic :: estimate_error => estimate_error_real32, estimate_error_real64, &
        estimate_error_complex32, estimate_error_complex64
    procedure, private :: assign_fmm
    generic :: assignment(=) => assign_fmm
  end type

  type :: farfold_error_estimate
    real(real64) :: potential = 0, gradient = 0, hessian = 0
  end type

  interface farfold_direct_sum
    module procedure direct_sum_real32, direct_sum_real64, direct_sum_complex32, &
        direct_sum_complex64
  end interface

  interface view_points
    module procedure view_points_real32, view_points_real64
  end interface

  type, bind(c) :: c_options
    integer(c_size_t) :: struct_size = 0
    real(c_double) :: tolerance = 1e-4_c_double, near_radius = 0
    integer(c_int64_t) :: derivatives = 0, exclude_self = 0, reduced_precision = 1, host_arrays = 0
    integer(c_int64_t) :: order = 0, rank = 0, leaf_size = 0
    real(c_double) :: period(3) = 0
    integer(c_int64_t) :: neutralise = 0, right_hand_sides = 1
  end type

  type, bind(c) :: c_apply_options
    integer(c_size_t) :: struct_size = 0
    integer(c_int64_t) :: far_field_only = 0, skip_check = 0
  end type

  type, bind(c) :: c_estimate
    integer(c_size_t) :: struct_size = 0
    real(c_double) :: potential = 0, gradient = 0, hessian = 0
  end type

  type, bind(c) :: c_sum_options
    integer(c_size_t) :: struct_size = 0
    integer(c_int64_t) :: exclude_self = 0
    type(c_ptr) :: stream = c_null_ptr
    real(c_double) :: period(3) = 0
    integer(c_int64_t) :: neutralise = 0
  end type

  interface
    integer(c_int) function c_fmm_create(precision, device, kernel, options, fmm) &
        bind(c, name='farfold_fmm_create')
      import
      integer(c_int), value :: precision
      type(c_ptr), value :: device, kernel
      type(c_options), intent(in) :: options
      type(c_ptr), intent(out) :: fmm
    end function
    integer(c_int) function c_fmm_set_points(fmm, sources, targets, stream) &
        bind(c, name='farfold_fmm_set_points')
      import
      type(c_ptr), value :: fmm, targets, stream
      type(c_points), value :: sources
    end function
    integer(c_int) function c_fmm_set_targets(fmm, targets, stream) &
        bind(c, name='farfold_fmm_set_targets')
      import
      type(c_ptr), value :: fmm, stream
      type(c_points), value :: targets
    end function
    integer(c_int) function c_fmm_apply(fmm, inputs, outputs, stream, options) &
        bind(c, name='farfold_fmm_apply')
      import
      type(c_ptr), value :: fmm, stream
      type(c_inputs), intent(in) :: inputs
      type(c_outputs), intent(in) :: outputs
      type(c_apply_options), intent(in) :: options
    end function
    integer(c_int) function c_fmm_apply_transposed(fmm, inputs, outputs, stream, options) &
        bind(c, name='farfold_fmm_apply_transposed')
      import
      type(c_ptr), value :: fmm, stream
      type(c_inputs), intent(in) :: inputs
      type(c_outputs), intent(in) :: outputs
      type(c_apply_options), intent(in) :: options
    end function
    integer(c_int) function c_fmm_linear(fmm, stream, linear) bind(c, name='farfold_fmm_linear')
      import
      type(c_ptr), value :: fmm, stream
      type(c_ptr), intent(out) :: linear
    end function
    integer(c_int) function c_fmm_measured_error(fmm, estimate, measured) &
        bind(c, name='farfold_fmm_measured_error')
      import
      type(c_ptr), value :: fmm
      type(c_estimate), intent(inout) :: estimate
      integer(c_int), intent(inout) :: measured
    end function
    integer(c_int) function c_fmm_estimate_error(fmm, inputs, results, samples, stream, &
        estimate) bind(c, name='farfold_fmm_estimate_error')
      import
      type(c_ptr), value :: fmm, stream
      type(c_inputs), intent(in) :: inputs
      type(c_outputs), intent(in) :: results
      integer(c_int64_t), value :: samples
      type(c_estimate), intent(inout) :: estimate
    end function
    integer(c_int) function c_fmm_near_pair_count(fmm, stream, count) &
        bind(c, name='farfold_fmm_near_pair_count')
      import
      type(c_ptr), value :: fmm, stream
      integer(c_int64_t), intent(out) :: count
    end function
    integer(c_int) function c_fmm_near_pairs(fmm, row_offsets, columns, stream) &
        bind(c, name='farfold_fmm_near_pairs')
      import
      type(c_ptr), value :: fmm, stream
      type(c_array), value :: row_offsets, columns
    end function
    integer(c_int) function c_direct_sum(device, kernel, sources, targets, inputs, outputs, &
        options) bind(c, name='farfold_direct_sum')
      import
      type(c_ptr), value :: device, kernel, targets
      type(c_points), value :: sources
      type(c_inputs), intent(in) :: inputs
      type(c_outputs), intent(in) :: outputs
      type(c_sum_options), intent(in) :: options
    end function
  end interface
  procedure(c_level_count), bind(c, name='farfold_fmm_level_count') :: c_fmm_level_count
  procedure(c_level), bind(c, name='farfold_fmm_level') :: c_fmm_level
  procedure(c_destructor), bind(c, name='farfold_fmm_destroy') :: c_fmm_destroy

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
    real(real64), intent(in), optional :: tolerance, near_radius, period(3)
    logical, intent(in), optional :: derivatives, exclude_self, reduced_precision, host_arrays, &
        neutralise
    integer, intent(in), optional :: right_hand_sides, order, rank, leaf_size
    type(c_options) :: options
    type(layout) :: arrays
    type(c_ptr) :: handle

    stat = 0
    options%struct_size = c_sizeof(options)
    if (present(tolerance)) options%tolerance = tolerance
    if (present(near_radius)) options%near_radius = near_radius
    if (present(order)) options%order = order
    if (present(rank)) options%rank = rank
    if (present(leaf_size)) options%leaf_size = leaf_size
    if (present(derivatives)) options%derivatives = merge(1, 0, derivatives)
    if (present(exclude_self)) options%exclude_self = merge(1, 0, exclude_self)
    if (present(reduced_precision)) options%reduced_precision = merge(1, 0, reduced_precision)
    if (present(host_arrays)) options%host_arrays = merge(1, 0, host_arrays)
    if (present(right_hand_sides)) options%right_hand_sides = right_hand_sides
    if (present(period)) options%period = period
    if (present(neutralise)) options%neutralise = merge(1, 0, neutralise)
    arrays = layout_of(kernel)
    arrays%precision = precision_of(kind, stat, errmsg)
    if (stat /= 0) return
    call check(c_fmm_create(arrays%precision, handle_of(device), handle_of(kernel), options, &
        handle), stat, errmsg)
    call adopt(self, handle, c_fmm_destroy, arrays, stat, errmsg)
  end subroutine

  subroutine linear(self, other, stat, stream, errmsg)
    class(farfold_fmm), intent(in) :: self
    type(farfold_fmm), intent(inout) :: other
    integer, intent(out) :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_ptr), intent(in), optional :: stream
    type(c_ptr) :: handle

    call check(c_fmm_linear(handle_of(self), stream_of(stream), handle), stat, errmsg)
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

    call check(c_fmm_near_pair_count(handle_of(self), stream_of(stream), count), stat, errmsg)
    if (stat /= 0) return
    arrays = layout_of(self)
    allocate (row_offsets(arrays%targets%count + 1), columns(count), stat=stat)
    call check_allocation('the near pairs', stat, errmsg)
    if (stat /= 0) return
    rows = view('row_offsets', row_offsets, i64, [any_extent], stat, errmsg)
    entries = view('columns', columns, i32, [any_extent], stat, errmsg)
    call check(c_fmm_near_pairs(handle_of(self), rows, entries, stream_of(stream)), stat, errmsg)
    if (stat /= 0) return
    row_offsets(:) = row_offsets + 1
    columns(:) = columns + 1
  end subroutine

  subroutine levels(self, reports, stat, errmsg)
    class(farfold_fmm), intent(in) :: self
    type(farfold_level_report), allocatable, intent(out) :: reports(:)
    integer, intent(out) :: stat
    character(*), intent(inout), optional :: errmsg

    call read_levels(self, c_fmm_level_count, c_fmm_level, reports, stat, errmsg)
  end subroutine

  ! What the last check found. `measured` is false if there has been none.
  subroutine measured_error(self, estimate, measured, stat, errmsg)
    class(farfold_fmm), intent(in) :: self
    type(farfold_error_estimate), intent(out) :: estimate
    logical, intent(out) :: measured
    integer, intent(out) :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_estimate) :: errors
    integer(c_int) :: found

    found = 0
    errors%struct_size = c_sizeof(errors)
    call check(c_fmm_measured_error(handle_of(self), errors, found), stat, errmsg)
    estimate = farfold_error_estimate(errors%potential, errors%gradient, errors%hessian)
    measured = found /= 0
  end subroutine

  subroutine multiply(self, transposed, inputs, outputs, stream, far_field_only, checked, stat, &
      errmsg)
    class(farfold_fmm), intent(in) :: self
    logical, intent(in) :: transposed
    type(c_inputs), intent(in) :: inputs
    type(c_outputs), intent(in) :: outputs
    type(c_ptr), intent(in), optional :: stream
    logical, intent(in), optional :: far_field_only, checked
    integer, intent(out) :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_apply_options) :: options

    options%struct_size = c_sizeof(options)
    if (present(far_field_only)) options%far_field_only = merge(1, 0, far_field_only)
    if (present(checked)) options%skip_check = merge(0, 1, checked)
    if (transposed) then
      call check(c_fmm_apply_transposed(handle_of(self), inputs, outputs, stream_of(stream), &
          options), stat, errmsg)
    else
      call check(c_fmm_apply(handle_of(self), inputs, outputs, stream_of(stream), options), stat, &
          errmsg)
    end if
  end subroutine

  impure elemental subroutine assign_fmm(to, from)
    class(farfold_fmm), intent(inout) :: to
    type(farfold_fmm), intent(in) :: from

    call share(to, from)
  end subroutine

#define WP real32
#define TAG f32
#define VIEW_POINTS view_points_real32
#define SET_POINTS set_points_real32
#define SET_TARGETS set_targets_real32
#include "fmm_points.inc"

#define WP real64
#define TAG f64
#define VIEW_POINTS view_points_real64
#define SET_POINTS set_points_real64
#define SET_TARGETS set_targets_real64
#include "fmm_points.inc"

#define ELEMENT real(real32)
#define WP real32
#define TAG f32
#define APPLY apply_real32
#define TRANSPOSED transposed_real32
#define ESTIMATE_ERROR estimate_error_real32
#define DIRECT_SUM direct_sum_real32
#include "fmm.inc"

#define ELEMENT real(real64)
#define WP real64
#define TAG f64
#define APPLY apply_real64
#define TRANSPOSED transposed_real64
#define ESTIMATE_ERROR estimate_error_real64
#define DIRECT_SUM direct_sum_real64
#include "fmm.inc"

#define ELEMENT complex(real32)
#define WP real32
#define TAG c64
#define APPLY apply_complex32
#define TRANSPOSED transposed_complex32
#define ESTIMATE_ERROR estimate_error_complex32
#define DIRECT_SUM direct_sum_complex32
#include "fmm.inc"

#define ELEMENT complex(real64)
#define WP real64
#define TAG c128
#define APPLY apply_complex64
#define TRANSPOSED transposed_complex64
#define ESTIMATE_ERROR estimate_error_complex64
#define DIRECT_SUM direct_sum_complex64
#include "fmm.inc"

end module
