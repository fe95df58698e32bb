#include "names.inc"
#define SELF farfold_interactions
#define TEMPLATE "interactions.inc"

module farfold_lists
  use farfold_support
  use farfold_devices
  implicit none
  private
  public :: farfold_interactions

  ! Without `target_cells`, `cells` are both the sources and the targets.
  type, extends(object) :: farfold_interactions
  contains
    procedure :: from_cells, pair_count
    procedure, private :: EACH_INTEGER(from_slots)
    generic :: from_slots => EACH_INTEGER(from_slots)
    procedure, private :: EACH_INTEGER(from_pairs)
    generic :: from_pairs => EACH_INTEGER(from_pairs)
    procedure, private :: assign
    generic :: assignment(=) => assign
  end type

  ! What the three factories take alike.
  type :: request
    type(c_cells) :: from, to
    type(c_cells), pointer :: separate => null()  ! `to`, if that was given
    type(c_options) :: options
  end type

contains

  subroutine prepare(r, cells, target_cells, device, stream, stat, errmsg, period)
    type(request), intent(out), target :: r
    integer(int64), intent(in), target :: cells(:, :)
    integer(int64), intent(in), target, optional :: target_cells(:, :)
    type(farfold_device), intent(in), optional :: device
    type(c_ptr), intent(in), optional :: stream
    integer, intent(out) :: stat
    character(*), intent(inout), optional :: errmsg
    real(real64), intent(in), optional :: period(3)
    type(c_ptr) :: place

    place = c_null_ptr
    if (present(device)) place = handle_of(device)
    r%options = options_of('farfold_interaction_options', [ &
        option('device', address=place), &
        option('stream', address=stream), &
        option('period', triple=period)], stat, errmsg)
    r%from = cell_view('cells', cells, stat, errmsg)
    r%to = r%from
    if (present(target_cells)) then
      r%to = cell_view('target_cells', target_cells, stat, errmsg)
      r%separate => r%to
    end if
    if (present(device) .and. .not. c_associated(place)) &
        call refuse(farfold_invalid_argument, 'device is null', stat, errmsg)
  end subroutine

  subroutine keep(self, handle, r, stat, errmsg)
    class(farfold_interactions), intent(inout) :: self
    type(c_ptr), intent(in) :: handle
    type(request), intent(in) :: r
    integer, intent(inout) :: stat
    character(*), intent(inout), optional :: errmsg

    call adopt(self, handle, c_interactions_destroy, layout(sources=items(r%from%count), &
        targets=items(r%to%count)), stat, errmsg)
  end subroutine

  subroutine from_cells(self, cells, stat, target_cells, period, device, stream, errmsg)
    class(farfold_interactions), intent(inout) :: self
    integer(int64), intent(in), target :: cells(:, :)
    integer, intent(out) :: stat
    character(*), intent(inout), optional :: errmsg
    integer(int64), intent(in), target, optional :: target_cells(:, :)
    type(farfold_device), intent(in), optional :: device
    type(c_ptr), intent(in), optional :: stream
    real(real64), intent(in), optional :: period(3)
    type(request), target :: r
    type(c_ptr) :: handle

    call prepare(r, cells, target_cells, device, stream, stat, errmsg, period)
    if (stat /= 0) return
    call relay(c_interactions_from_cells(r%from, r%separate, r%options, handle), stat, errmsg)
    call keep(self, handle, r, stat, errmsg)
  end subroutine

  subroutine pair_count(self, count, stat, errmsg)
    class(farfold_interactions), intent(in) :: self
    integer(int64), intent(out) :: count
    integer, intent(out) :: stat
    character(*), intent(inout), optional :: errmsg

    call relay(c_interactions_pair_count(handle_of(self), count), stat, errmsg)
  end subroutine

#include "assign.inc"
#include "each_type.inc"

end module
