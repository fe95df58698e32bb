module farfold_m2l_plans
  use farfold_support
  use farfold_devices
  use farfold_levels
  use farfold_lists
  use farfold_operator_sets
  implicit none
  private
  public :: farfold_m2l, c_apply_options, options_of, expansions

  ! Expansions are (node[, component], cell[, rhs]), and tables of pointers (cell[, rhs]).
  type, extends(object) :: farfold_m2l
  contains
    procedure :: create, set_interactions, levels
    procedure, private :: apply_real32, apply_real64, apply_complex32, apply_complex64, &
        apply_pointers
    generic :: apply => apply_real32, apply_real64, apply_complex32, apply_complex64, &
        apply_pointers
    procedure, private :: transposed_real32, transposed_real64, transposed_complex32, &
        transposed_complex64, transposed_pointers
    generic :: apply_transposed => transposed_real32, transposed_real64, transposed_complex32, &
        transposed_complex64, transposed_pointers
    procedure, private :: assign_m2l
    generic :: assignment(=) => assign_m2l
  end type

  type, bind(c) :: c_options
    integer(c_size_t) :: struct_size = 0
    integer(c_int64_t) :: method = 0, reduced_precision = 1, host_arrays = 0
  end type

  type, bind(c) :: c_apply_options
    integer(c_size_t) :: struct_size = 0
    real(c_double) :: scale = 1
    integer(c_int64_t) :: overwrite = 0, skip_check = 0
  end type

  interface
    integer(c_int) function c_m2l_create(precision, device, operators, interactions, options, &
        m2l) bind(c, name='farfold_m2l_create')
      import
      integer(c_int), value :: precision
      type(c_ptr), value :: device, operators, interactions
      type(c_options), intent(in) :: options
      type(c_ptr), intent(out) :: m2l
    end function
    integer(c_int) function c_m2l_apply(m2l, from, to, stream, options) &
        bind(c, name='farfold_m2l_apply')
      import
      type(c_ptr), value :: m2l, stream
      type(c_array), value :: from, to
      type(c_apply_options), intent(in) :: options
    end function
    integer(c_int) function c_m2l_apply_transposed(m2l, from, to, stream, options) &
        bind(c, name='farfold_m2l_apply_transposed')
      import
      type(c_ptr), value :: m2l, stream
      type(c_array), value :: from, to
      type(c_apply_options), intent(in) :: options
    end function
    integer(c_int) function c_m2l_set_interactions(m2l, interactions, stream) &
        bind(c, name='farfold_m2l_set_interactions')
      import
      type(c_ptr), value :: m2l, interactions, stream
    end function
  end interface
  procedure(c_level_count), bind(c, name='farfold_m2l_level_count') :: c_m2l_level_count
  procedure(c_level), bind(c, name='farfold_m2l_level') :: c_m2l_level
  procedure(c_destructor), bind(c, name='farfold_m2l_destroy') :: c_m2l_destroy

contains

  subroutine create(self, kind, device, operators, interactions, stat, method, &
      reduced_precision, host_arrays, errmsg)
    class(farfold_m2l), intent(inout) :: self
    integer, intent(in) :: kind
    type(farfold_device), intent(in) :: device
    type(farfold_operators), intent(in) :: operators
    type(farfold_interactions), intent(in) :: interactions
    integer, intent(out) :: stat
    character(*), intent(inout), optional :: errmsg
    integer, intent(in), optional :: method
    logical, intent(in), optional :: reduced_precision, host_arrays
    type(c_options) :: options
    type(layout) :: arrays, lists
    type(c_ptr) :: handle

    stat = 0
    options%struct_size = c_sizeof(options)
    if (present(method)) options%method = method
    if (present(reduced_precision)) options%reduced_precision = merge(1, 0, reduced_precision)
    if (present(host_arrays)) options%host_arrays = merge(1, 0, host_arrays)
    arrays = layout_of(operators)
    lists = layout_of(interactions)
    arrays%sources%count = lists%sources%count
    arrays%targets%count = lists%targets%count
    arrays%precision = precision_of(kind, stat, errmsg)
    if (stat /= 0) return
    call check(c_m2l_create(arrays%precision, handle_of(device), handle_of(operators), &
        handle_of(interactions), options, handle), stat, errmsg)
    call adopt(self, handle, c_m2l_destroy, arrays, stat, errmsg)
  end subroutine

  subroutine set_interactions(self, interactions, stat, stream, errmsg)
    class(farfold_m2l), intent(inout) :: self
    type(farfold_interactions), intent(in) :: interactions
    integer, intent(out) :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_ptr), intent(in), optional :: stream
    type(layout) :: arrays

    call check(c_m2l_set_interactions(handle_of(self), handle_of(interactions), &
        stream_of(stream)), stat, errmsg)
    arrays = layout_of(interactions)
    if (stat == 0) call set_counts(self, arrays%sources%count, arrays%targets%count)
  end subroutine

  subroutine levels(self, reports, stat, errmsg)
    class(farfold_m2l), intent(in) :: self
    type(farfold_level_report), allocatable, intent(out) :: reports(:)
    integer, intent(out) :: stat
    character(*), intent(inout), optional :: errmsg

    call read_levels(self, c_m2l_level_count, c_m2l_level, reports, stat, errmsg)
  end subroutine

  type(c_apply_options) function options_of(scale, overwrite, check) result(options)
    real(real64), intent(in), optional :: scale
    logical, intent(in), optional :: overwrite, check

    options%struct_size = c_sizeof(options)
    if (present(scale)) options%scale = scale
    if (present(overwrite)) options%overwrite = merge(1, 0, overwrite)
    if (present(check)) options%skip_check = merge(0, 1, check)
  end function

  ! For the products, whose argument `check` hides that subroutine.
  subroutine pass_status(status, stat, errmsg)
    integer(c_int), intent(in) :: status
    integer, intent(out) :: stat
    character(*), intent(inout), optional :: errmsg

    call check(status, stat, errmsg)
  end subroutine

  ! `type` is 0 for pointers, which have no type in Fortran.
  type(c_array) function expansions(name, array, type, arrays, cells, stat, errmsg)
    character(*), intent(in) :: name
    type(*), target :: array(..)
    integer(c_int), intent(in) :: type
    type(layout), intent(in) :: arrays
    type(side), intent(in) :: cells
    integer, intent(inout) :: stat
    character(*), intent(inout), optional :: errmsg

    if (type == 0) then
      expansions = view(name, array, merge(f32_pointers, f64_pointers, arrays%precision == f32), &
          [cells%count], stat, errmsg)
    else
      expansions = view(name, array, type, [arrays%nodes, cells%components, cells%count], stat, &
          errmsg)
    end if
  end function

  impure elemental subroutine assign_m2l(to, from)
    class(farfold_m2l), intent(inout) :: to
    type(farfold_m2l), intent(in) :: from

    call share(to, from)
  end subroutine

#define ELEMENT real(real32)
#define TAG f32
#define APPLY apply_real32
#define TRANSPOSED transposed_real32
#include "m2l.inc"

#define ELEMENT real(real64)
#define TAG f64
#define APPLY apply_real64
#define TRANSPOSED transposed_real64
#include "m2l.inc"

#define ELEMENT complex(real32)
#define TAG c64
#define APPLY apply_complex32
#define TRANSPOSED transposed_complex32
#include "m2l.inc"

#define ELEMENT complex(real64)
#define TAG c128
#define APPLY apply_complex64
#define TRANSPOSED transposed_complex64
#include "m2l.inc"

#define ELEMENT type(c_ptr)
#define TAG 0
#define APPLY apply_pointers
#define TRANSPOSED transposed_pointers
#include "m2l.inc"

end module
