#include "names.inc"
#define SELF farfold_distributed_m2l
#define C_CALL(call) JOIN(c_distributed_m2l_,call)
#define TEMPLATE "m2l.inc"

! Plans across MPI ranks. Programs use this module beside `farfold`, and link with farfold::mpi too.
!
! A rank whose arguments are refused here still makes the C call, with a value that C refuses, so
! that the other ranks fail with it and do not wait.
module farfold_mpi
  use farfold_support
  use farfold_devices
  use farfold_kernels
  use farfold_levels
  use farfold_m2l_plans, only: multiply
  use farfold_operator_sets
  use farfold_solvers, only: farfold_fmm, fmm_options
  implicit none
  private
  public :: farfold_distributed_m2l, farfold_distributed_fmm, farfold_fmm_traffic, farfold_traffic

  ! Expansions are as for farfold_m2l, and belong to this rank's cells.
  type, extends(object) :: farfold_distributed_m2l
  contains
    procedure :: create, set_cells, levels, traffic
    procedure, private :: EACH_EXPANSION(apply)
    generic :: apply => EACH_EXPANSION(apply)
    procedure, private :: EACH_EXPANSION(transposed)
    generic :: apply_transposed => EACH_EXPANSION(transposed)
    procedure, private :: assign
    generic :: assignment(=) => assign
  end type

  type :: farfold_traffic
    integer(int64) :: neighbours, ghost_cells, boundary_cells, bytes_sent, bytes_received
    logical :: staged
  end type

contains

  ! `communicator` is a handle of the module mpi, or the MPI_VAL of one of mpi_f08.
  subroutine create(self, communicator, kind, device, operators, cells, stat, method, &
      reduced_precision, host_arrays, period, cuda_aware, stream, errmsg)
    class(farfold_distributed_m2l), intent(inout) :: self
    integer, intent(in) :: communicator, kind
    type(farfold_device), intent(in) :: device
    type(farfold_operators), intent(in) :: operators
    integer(int64), intent(in), target :: cells(:, :)
    integer, intent(out) :: stat
    character(*), intent(inout), optional :: errmsg
    integer, intent(in), optional :: method
    logical, intent(in), optional :: reduced_precision, host_arrays, cuda_aware
    real(real64), intent(in), optional :: period(3)
    type(c_ptr), intent(in), optional :: stream
    type(c_options) :: options
    type(layout) :: arrays
    type(c_cells) :: own
    type(c_ptr) :: handle

    options = options_of('farfold_distributed_m2l_options', [ &
        option('method', integer=method), &
        option('reduced_precision', flag=reduced_precision), &
        option('host_arrays', flag=host_arrays), &
        option('period', triple=period), &
        option('cuda_aware', flag=cuda_aware)], stat, errmsg)
    arrays = layout_of(operators)
    arrays%precision = precision_of(kind, stat, errmsg)
    if (stat /= 0) arrays%precision = 0
    own = cell_view('cells', cells, stat, errmsg)
    if (stat /= 0) own%count = -1
    arrays%sources%count = own%count
    arrays%targets%count = own%count
    call conclude(c_distributed_m2l_create_fortran(communicator, arrays%precision, &
        handle_of(device), handle_of(operators), own, options, stream_of(stream), handle), stat, &
        errmsg)
    call adopt(self, handle, c_distributed_m2l_destroy, arrays, stat, errmsg)
  end subroutine

  subroutine set_cells(self, cells, stat, stream, errmsg)
    class(farfold_distributed_m2l), intent(inout) :: self
    integer(int64), intent(in), target :: cells(:, :)
    integer, intent(out) :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_ptr), intent(in), optional :: stream
    type(c_cells) :: own

    stat = 0
    own = cell_view('cells', cells, stat, errmsg)
    if (stat /= 0) own%count = -1
    call conclude(c_distributed_m2l_set_cells(handle_of(self), own, stream_of(stream)), stat, &
        errmsg)
    if (stat == 0) call set_counts(self, own%count, own%count)
  end subroutine

  subroutine traffic(self, report, stat, errmsg)
    class(farfold_distributed_m2l), intent(in) :: self
    type(farfold_traffic), intent(out) :: report
    integer, intent(out) :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_traffic) :: t

    t%struct_size = c_sizeof(t)
    call relay(c_distributed_m2l_traffic(handle_of(self), t), stat, errmsg)
    report = traffic_of(t)
  end subroutine

  ! As `fmm%create`, and collective. The plan then takes each rank's own points.
  subroutine farfold_distributed_fmm(fmm, communicator, kind, device, kernel, stat, tolerance, &
      derivatives, exclude_self, near_radius, reduced_precision, host_arrays, period, neutralise, &
      right_hand_sides, order, rank, leaf_size, errmsg)
    type(farfold_fmm), intent(inout) :: fmm
    integer, intent(in) :: communicator, kind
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
    if (stat /= 0) arrays%precision = 0
    call conclude(c_distributed_fmm_create_fortran(communicator, arrays%precision, &
        handle_of(device), handle_of(kernel), options, handle), stat, errmsg)
    call adopt(fmm, handle, c_fmm_destroy, arrays, stat, errmsg)
  end subroutine

  subroutine farfold_fmm_traffic(fmm, report, stat, errmsg)
    type(farfold_fmm), intent(in) :: fmm
    type(farfold_traffic), intent(out) :: report
    integer, intent(out) :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_traffic) :: t

    t%struct_size = c_sizeof(t)
    call relay(c_distributed_fmm_traffic(handle_of(fmm), t), stat, errmsg)
    report = traffic_of(t)
  end subroutine

  type(farfold_traffic) function traffic_of(t)
    type(c_traffic), intent(in) :: t

    traffic_of = farfold_traffic(t%neighbours, t%ghost_cells, t%boundary_cells, t%bytes_sent, &
        t%bytes_received, t%staged /= 0)
  end function

  ! As `relay`, but an earlier refusal keeps its own message.
  subroutine conclude(status, stat, errmsg)
    integer(c_int), intent(in) :: status
    integer, intent(inout) :: stat
    character(*), intent(inout), optional :: errmsg

    if (stat == 0) call relay(status, stat, errmsg)
  end subroutine

#include "assign.inc"
#include "levels.inc"
#include "each_type.inc"

end module
