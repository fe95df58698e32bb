#include "names.inc"
#define SELF farfold_device

module farfold_devices
  use farfold_support
  implicit none
  private
  public :: farfold_device, farfold_allocator, farfold_cuda_count

  ! Its functions are those of farfold_allocator in farfold.h.
  type :: farfold_allocator
    type(c_funptr) :: allocate, deallocate
    type(c_ptr) :: user_data = c_null_ptr
  end type

  type, extends(object) :: farfold_device
  contains
    procedure :: cpu, cuda
    procedure, private :: assign
    generic :: assignment(=) => assign
  end type

contains

  integer function farfold_cuda_count()
    farfold_cuda_count = c_cuda_count()
  end function

  ! Null, which C sees as such, if there is no allocator.
  function allocator_of(allocator, room) result(given)
    type(farfold_allocator), intent(in), optional :: allocator
    type(c_allocator), intent(out), target :: room
    type(c_allocator), pointer :: given

    given => null()
    if (.not. present(allocator)) return
    room = c_allocator(c_sizeof(room), allocator%allocate, allocator%deallocate, &
        allocator%user_data)
    given => room
  end function

  subroutine cpu(self, stat, allocator, errmsg)
    class(farfold_device), intent(inout) :: self
    integer, intent(out) :: stat
    character(*), intent(inout), optional :: errmsg
    type(farfold_allocator), intent(in), optional :: allocator
    type(c_allocator), target :: room
    type(c_ptr) :: handle

    call relay(c_device_cpu(allocator_of(allocator, room), handle), stat, errmsg)
    call adopt(self, handle, c_device_destroy, layout(), stat, errmsg)
  end subroutine

  ! `index` is CUDA's ordinal, from 0.
  subroutine cuda(self, stat, index, allocator, errmsg)
    class(farfold_device), intent(inout) :: self
    integer, intent(out) :: stat
    character(*), intent(inout), optional :: errmsg
    integer, intent(in), optional :: index
    type(farfold_allocator), intent(in), optional :: allocator
    type(c_allocator), target :: room
    type(c_ptr) :: handle
    integer(c_int) :: ordinal

    ordinal = 0
    if (present(index)) ordinal = index
    call relay(c_device_cuda(ordinal, allocator_of(allocator, room), handle), stat, errmsg)
    call adopt(self, handle, c_device_destroy, layout(), stat, errmsg)
  end subroutine

#include "assign.inc"

end module
