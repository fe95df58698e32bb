! The module farfold_mpi against farfold_m2l, and its refusals. For two ranks or more.
! With the argument "cuda", the plans take their host arrays through the GPU.
program fortran_test
  use, intrinsic :: iso_fortran_env, only: error_unit, int64, real64
  use farfold
  use farfold_mpi
  use mpi_f08
  implicit none

  integer, parameter :: total = 8**3, order = 4, nodes = order**3
  integer :: rank, ranks, stat
  logical :: on_cuda, failed = .false.
  character(4) :: place, required
  character(200) :: message = ''

  call get_command_argument(1, place)
  call get_environment_variable('FARFOLD_REQUIRE_GPU', required)
  on_cuda = place == 'cuda'
  if (on_cuda .and. required /= '1') then
    if (farfold_cuda_count() == 0) stop 77
  end if
  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks)
  call run()
  call MPI_Finalize()
  if (failed) error stop 1

contains

  subroutine expect(holds, what)
    logical, intent(in) :: holds
    character(*), intent(in) :: what

    if (holds) return
    write (error_unit, '(a, i0, 4a)') 'rank ', rank, ': ', what, ' failed: ', trim(message)
    failed = .true.
  end subroutine

  subroutine expect_refusal(here, elsewhere)
    character(*), intent(in) :: here, elsewhere

    call expect(stat == farfold_invalid_argument, 'a refusal')
    if (rank == 1) call expect(index(message, here) > 0, here)
    if (rank /= 1) call expect(index(message, 'on rank 1: ' // elsewhere) > 0, elsewhere)
  end subroutine

  subroutine run()
    type(farfold_device) :: device
    type(farfold_kernel) :: kernel
    type(farfold_operators) :: operators
    type(farfold_interactions) :: lists
    type(farfold_m2l) :: single
    type(farfold_distributed_m2l) :: plan
    type(farfold_traffic) :: traffic
    type(farfold_level_report), allocatable :: reports(:)
    real(real64), parameter :: period(3) = [0, 0, 1]
    integer(int64) :: all(4, total)
    integer(int64), allocatable :: cells(:, :)
    real(real64), allocatable :: multipoles(:, :, :), whole(:, :, :), from(:, :, :), to(:, :, :)
    integer :: i, x, y, z

    all = reshape([(((3, x, y, z, x = 0, 7), y = 0, 7), z = 0, 7)], shape(all))
    all(:, 1) = 0  ! the root, which a period needs
    allocate (multipoles(nodes, total, 2), whole(nodes, total, 2))
    multipoles = reshape([(sin(real(i, real64)), i = 1, size(multipoles))], shape(multipoles))
    allocate (cells, source=all(:, rank + 1::ranks))
    allocate (from, to, source=multipoles(:, rank + 1::ranks, :))

    if (on_cuda) call device%cuda(stat, errmsg=message)
    if (.not. on_cuda) call device%cpu(stat, errmsg=message)
    call expect(stat == 0, 'the device')
    call kernel%yukawa(2.0_real64, stat)
    call operators%create(kernel, 1.0_real64, stat, order=order, tolerance=1e-2_real64)
    call lists%from_cells(all, stat, period=period)
    call single%create(real64, device, operators, lists, stat, reduced_precision=.false., &
        host_arrays=on_cuda)
    call expect(stat == 0, 'the plan of one rank')

    call plan%create(MPI_COMM_WORLD%MPI_VAL, merge(3, real64, rank == 1), device, operators, &
        cells, stat, errmsg=message)
    call expect_refusal('kind is 3', 'precision')
    call plan%create(MPI_COMM_WORLD%MPI_VAL, real64, device, operators, cells(:, :0), stat, &
        reduced_precision=.false., host_arrays=on_cuda, period=period, &
        cuda_aware=.false., errmsg=message)
    call expect(stat == 0, 'create')
    call plan%set_cells(cells(:merge(3, 4, rank == 1), :), stat, errmsg=message)
    call expect_refusal('cells has the shape', 'cells')
    call plan%set_cells(cells, stat, errmsg=message)
    call expect(stat == 0, 'set_cells')
    call plan%apply(from(:merge(9, nodes, rank == 1), :, :), to, stat, errmsg=message)
    call expect_refusal('multipoles has the shape', 'multipoles')

    call single%apply(multipoles, whole, stat, scale=2.0_real64, overwrite=.true.)
    call plan%apply(from, to, stat, scale=2.0_real64, overwrite=.true., errmsg=message)
    call expect(norm2(to - whole(:, rank + 1::ranks, :)) < 1e-12_real64 * norm2(to), 'apply')
    call single%apply_transposed(multipoles, whole, stat)
    call plan%apply_transposed(from, to, stat, errmsg=message)
    call expect(norm2(to - whole(:, rank + 1::ranks, :)) < 1e-12_real64 * norm2(to), 'transposed')

    call plan%traffic(traffic, stat, errmsg=message)
    call expect(traffic%neighbours == ranks - 1 .and. traffic%bytes_sent > 0, 'traffic')
    call expect(logical(traffic%staged .eqv. on_cuda), 'staging')
    call plan%levels(reports, stat, errmsg=message)
    call expect(size(reports) == 1, 'levels')
    call run_fmm(device, kernel)
  end subroutine

  subroutine run_fmm(device, kernel)
    type(farfold_device), intent(in) :: device
    type(farfold_kernel), intent(in) :: kernel
    integer, parameter :: n = 3000
    type(farfold_device) :: cpu
    type(farfold_fmm) :: fmm
    type(farfold_traffic) :: traffic
    real(real64), allocatable :: points(:, :), q(:), exact(:), own(:, :), charges(:), u(:)
    integer :: i

    allocate (points, source=reshape([(sin(real(i, real64)**2), i = 1, 3 * n)], [3, n]))
    allocate (q, exact, source=[(cos(real(i, real64)), i = 1, n)])
    allocate (own, source=points(:, rank + 1::ranks))
    allocate (charges, u, source=q(rank + 1::ranks))
    call cpu%cpu(stat)
    call farfold_direct_sum(cpu, kernel, points, q, stat, potential=exact)
    call farfold_distributed_fmm(fmm, MPI_COMM_WORLD%MPI_VAL, real64, device, kernel, stat, &
        tolerance=1e-3_real64, host_arrays=on_cuda, errmsg=message)
    call expect(stat == 0, 'the FMM')
    call fmm%set_points(own(:merge(1, 3, rank == 1), :), stat, errmsg=message)
    call expect_refusal('sources has the shape', 'an argument')
    call fmm%set_points(own, stat, errmsg=message)
    call fmm%apply(charges(merge(2, 1, rank == 1):), stat, potential=u, errmsg=message)
    call expect_refusal('charges has the shape', 'an argument')
    call fmm%apply(charges, stat, potential=u, errmsg=message)
    call expect(norm2(u - exact(rank + 1::ranks)) < 1e-3_real64 * norm2(u), 'its potential')
    call farfold_fmm_traffic(fmm, traffic, stat, errmsg=message)
    call expect(stat == 0 .and. traffic%ghost_cells > 0, 'its traffic')
  end subroutine

end program
