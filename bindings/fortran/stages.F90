#include "names.inc"
#define SELF farfold_stages
#define TEMPLATE "stages.inc"

module farfold_stage_plans
  use farfold_support
  use farfold_devices
  use farfold_operator_sets
  implicit none
  private
  public :: farfold_stages

  ! In its layout, `sources` counts the points and `targets` the cells. The components are the
  ! kernel's, at the multipoles and at the locals.
  type, extends(object) :: farfold_stages
  contains
    procedure :: create
    procedure, private :: EACH_REAL(set_points), EACH_REAL(set_points_wide)
    generic :: set_points => EACH_REAL(set_points), EACH_REAL(set_points_wide)
    procedure, private :: EACH_NUMBER(p2m)
    generic :: p2m => EACH_NUMBER(p2m)
    procedure, private :: EACH_NUMBER(m2m)
    generic :: m2m => EACH_NUMBER(m2m)
    procedure, private :: EACH_NUMBER(l2l)
    generic :: l2l => EACH_NUMBER(l2l)
    procedure, private :: EACH_NUMBER(l2p)
    generic :: l2p => EACH_NUMBER(l2p)
    procedure, private :: assign
    generic :: assignment(=) => assign
  end type

contains

  subroutine create(self, kind, device, operators, origin, cells, stat, errmsg)
    class(farfold_stages), intent(inout) :: self
    integer, intent(in) :: kind
    type(farfold_device), intent(in) :: device
    type(farfold_operators), intent(in) :: operators
    real(real64), intent(in) :: origin(3)
    integer(int64), intent(in), target :: cells(:, :)
    integer, intent(out) :: stat
    character(*), intent(inout), optional :: errmsg
    type(layout) :: arrays
    type(c_cells) :: given
    type(c_ptr) :: handle

    stat = 0
    arrays = layout_of(operators)
    arrays%precision = precision_of(kind, stat, errmsg)
    given = cell_view('cells', cells, stat, errmsg)
    if (stat /= 0) return
    arrays%targets%count = given%count
    call relay(c_stages_create(arrays%precision, handle_of(device), handle_of(operators), &
        origin, given, handle), stat, errmsg)
    call adopt(self, handle, c_stages_destroy, arrays, stat, errmsg)
  end subroutine

  subroutine place(self, points, point_type, cells, index_type, stream, stat, errmsg)
    class(farfold_stages), intent(inout) :: self
    type(*), target :: points(..), cells(..)
    integer(c_int), intent(in) :: point_type, index_type
    type(c_ptr), intent(in), optional :: stream
    integer, intent(out) :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_points) :: given
    type(c_array) :: homes

    stat = 0
    given = point_view('points', points, point_type, stat, errmsg)
    homes = view('cells', cells, index_type, [given%count], stat, errmsg)
    if (stat /= 0) return
    call relay(c_stages_set_points(handle_of(self), given, homes, 1, stream_of(stream)), stat, &
        errmsg)
    if (stat == 0) call set_counts(self, sources=given%count)
  end subroutine

  type(c_array) function expansions(name, array, type, arrays, at, stat, errmsg)
    character(*), intent(in) :: name
    type(*), target :: array(..)
    integer(c_int), intent(in) :: type
    type(layout), intent(in) :: arrays
    type(items), intent(in) :: at
    integer, intent(out) :: stat
    character(*), intent(inout), optional :: errmsg

    stat = 0
    expansions = view(name, array, type, [arrays%nodes, at%components, arrays%targets%count], &
        stat, errmsg)
  end function

#include "assign.inc"
#include "each_type.inc"

end module
