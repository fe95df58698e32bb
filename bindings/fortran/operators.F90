#include "names.inc"
#define SELF farfold_operators
#define TEMPLATE "operators.inc"

module farfold_operator_sets
  use farfold_support
  use farfold_kernels
  implicit none
  private
  public :: farfold_operators, farfold_chebyshev_nodes

  type, extends(object) :: farfold_operators
  contains
    procedure :: create, nodes, multipole_size, local_size, matrix
    procedure, private :: EACH_REAL(from_matrices)
    generic :: from_matrices => EACH_REAL(from_matrices)
    procedure, private :: assign
    generic :: assignment(=) => assign
  end type

contains

  ! The size of `nodes` is the order.
  subroutine farfold_chebyshev_nodes(nodes, stat, errmsg)
    real(real64), intent(inout), target :: nodes(:)
    integer, intent(out) :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_array) :: to

    stat = 0
    to = view('nodes', nodes, f64, [any_extent], stat, errmsg)
    if (stat == 0) call relay(c_chebyshev_nodes(size(nodes, kind=c_int), to%data), stat, errmsg)
  end subroutine

  type(c_options) function operator_options(order, tolerance, stat, errmsg)
    integer, intent(in), optional :: order
    real(real64), intent(in), optional :: tolerance
    integer, intent(out) :: stat
    character(*), intent(inout), optional :: errmsg

    operator_options = options_of('farfold_operator_options', [ &
        option('order', integer=order), &
        option('tolerance', real=tolerance)], stat, errmsg)
  end function

  subroutine keep(self, handle, of_kernel, stat, errmsg)
    class(farfold_operators), intent(inout) :: self
    type(c_ptr), intent(in) :: handle
    type(layout), intent(in) :: of_kernel
    integer, intent(inout) :: stat
    character(*), intent(inout), optional :: errmsg
    type(layout) :: arrays

    arrays = of_kernel
    if (stat == 0) call relay(c_operators_nodes(handle, arrays%nodes), stat, errmsg)
    call adopt(self, handle, c_operators_destroy, arrays, stat, errmsg)
  end subroutine

  subroutine create(self, kernel, root_width, stat, order, tolerance, errmsg)
    class(farfold_operators), intent(inout) :: self
    type(farfold_kernel), intent(in) :: kernel
    real(real64), intent(in) :: root_width
    integer, intent(out) :: stat
    character(*), intent(inout), optional :: errmsg
    integer, intent(in), optional :: order
    real(real64), intent(in), optional :: tolerance
    type(c_options) :: options
    type(c_ptr) :: handle

    options = operator_options(order, tolerance, stat, errmsg)
    if (stat /= 0) return
    call relay(c_operators_create(handle_of(kernel), root_width, options, handle), stat, &
        errmsg)
    call keep(self, handle, layout_of(kernel), stat, errmsg)
  end subroutine

  ! order**3, or 0 for an empty object.
  pure integer function nodes(self)
    class(farfold_operators), intent(in) :: self
    type(layout) :: arrays

    arrays = layout_of(self)
    nodes = int(max(arrays%nodes, 0_int64))
  end function

  ! Reals an expansion, so a complex value is two.
  pure integer function multipole_size(self)
    class(farfold_operators), intent(in) :: self
    type(layout) :: arrays

    arrays = layout_of(self)
    multipole_size = self%nodes() * components_of(arrays%sources) * merge(2, 1, arrays%is_complex)
  end function

  pure integer function local_size(self)
    class(farfold_operators), intent(in) :: self
    type(layout) :: arrays

    arrays = layout_of(self)
    local_size = self%nodes() * components_of(arrays%targets) * merge(2, 1, arrays%is_complex)
  end function

  ! values(local_size, multipole_size)
  subroutine matrix(self, level, offset, values, stat, errmsg)
    class(farfold_operators), intent(in) :: self
    integer, intent(in) :: level, offset(3)
    real(real64), intent(inout), target :: values(:, :)
    integer, intent(out) :: stat
    character(*), intent(inout), optional :: errmsg
    integer(int64) :: due(2)
    type(c_array) :: to

    stat = 0
    due = [self%local_size(), self%multipole_size()]
    to = view('values', values, f64, merge(any_extent, due, due == 0), stat, errmsg)
    if (stat /= 0) return
    call relay(c_operators_matrix(handle_of(self), level, c_offset(offset(1), offset(2), &
        offset(3)), to%data, to%size), stat, errmsg)
  end subroutine

#include "assign.inc"
#include "each_type.inc"

end module
