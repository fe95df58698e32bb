#include "names.inc"
#define SELF farfold_m2l
#define C_CALL(call) JOIN(c_m2l_,call)
#define TEMPLATE "m2l.inc"

module farfold_m2l_plans
  use farfold_support
  use farfold_devices
  use farfold_levels
  use farfold_lists
  use farfold_operator_sets
  implicit none
  private
  public :: farfold_m2l, multiply

  ! Expansions are (node[, component], cell[, rhs]), and tables of pointers (cell[, rhs]).
  type, extends(object) :: farfold_m2l
  contains
    procedure :: create, set_interactions, levels
    procedure, private :: EACH_EXPANSION(apply)
    generic :: apply => EACH_EXPANSION(apply)
    procedure, private :: EACH_EXPANSION(transposed)
    generic :: apply_transposed => EACH_EXPANSION(transposed)
    procedure, private :: assign
    generic :: assignment(=) => assign
  end type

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

    options = options_of('farfold_m2l_options', [ &
        option('method', integer=method), &
        option('reduced_precision', flag=reduced_precision), &
        option('host_arrays', flag=host_arrays)], stat, errmsg)
    arrays = layout_of(operators)
    lists = layout_of(interactions)
    arrays%sources%count = lists%sources%count
    arrays%targets%count = lists%targets%count
    arrays%precision = precision_of(kind, stat, errmsg)
    if (stat /= 0) return
    call relay(c_m2l_create(arrays%precision, handle_of(device), handle_of(operators), &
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

    call relay(c_m2l_set_interactions(handle_of(self), handle_of(interactions), &
        stream_of(stream)), stat, errmsg)
    arrays = layout_of(interactions)
    if (stat == 0) call set_counts(self, arrays%sources%count, arrays%targets%count)
  end subroutine

  ! Serves farfold_mpi too. So after a refusal it still calls `product`, with an array that C
  ! refuses: other ranks then fail with this one, and do not wait.
  subroutine multiply(self, product, transposed, inputs, outputs, type, stream, scale, overwrite, &
      check, stat, errmsg)
    class(object), intent(in) :: self
    procedure(c_m2l_apply) :: product
    logical, intent(in) :: transposed
    type(*), target :: inputs(..), outputs(..)
    integer(c_int), intent(in) :: type
    type(c_ptr), intent(in), optional :: stream
    real(real64), intent(in), optional :: scale
    logical, intent(in), optional :: overwrite, check
    integer, intent(out) :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_options) :: options
    type(layout) :: arrays
    type(c_array) :: from, to
    integer(c_int) :: status

    options = options_of('farfold_m2l_apply_options', [ &
        option('scale', real=scale), &
        option('overwrite', flag=overwrite), &
        option('skip_check', unless=check)], stat, errmsg)
    arrays = layout_of(self)
    if (transposed) then
      from = expansions('at_targets', inputs, arrays%targets)
      to = expansions('at_sources', outputs, arrays%sources)
    else
      from = expansions('multipoles', inputs, arrays%sources)
      to = expansions('locals', outputs, arrays%targets)
    end if
    status = product(handle_of(self), from, to, stream_of(stream), options)
    if (stat == 0) call relay(status, stat, errmsg)

  contains

    type(c_array) function expansions(name, array, cells)
      character(*), intent(in) :: name
      type(*), target :: array(..)
      type(items), intent(in) :: cells

      if (type == pointers) then
        expansions = view(name, array, merge(f32_pointers, f64_pointers, arrays%precision == f32), &
            [cells%count], stat, errmsg)
      else
        expansions = view(name, array, type, [arrays%nodes, cells%components, cells%count], stat, &
            errmsg)
      end if
      if (stat == 0) return
      expansions = c_array(size=-1, type=merge(arrays%precision, type, type == pointers))
    end function
  end subroutine

#include "assign.inc"
#include "levels.inc"
#include "each_type.inc"

end module
