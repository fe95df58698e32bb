module m2l_test
  use support
  implicit none

  integer, parameter :: order = 3, nodes = order**3
  real(real64), parameter :: tolerance = 1d-5

contains

  subroutine make_operators(operators)
    type(farfold_operators), intent(inout) :: operators
    type(farfold_kernel) :: kernel

    call make_skewed(kernel)
    call operators%create(kernel, 1d0, stat, order=order, tolerance=tolerance); call ok()
  end subroutine

  ! From the 64 cells of level 2 to the first `targets` of them.
  subroutine make_plan(m2l, kind, targets, host_arrays)
    type(farfold_m2l), intent(inout) :: m2l
    integer, intent(in) :: kind, targets
    logical, intent(in) :: host_arrays
    type(farfold_operators) :: operators
    type(farfold_interactions) :: lists
    integer(int64) :: cells(4, 64)

    cells = level_two()
    call make_operators(operators)
    call lists%from_cells(cells, stat, target_cells=cells(:, :targets), device=device); call ok()
    call m2l%create(kind, device, operators, lists, stat, reduced_precision=.false., &
        host_arrays=host_arrays, errmsg=message); call ok()
  end subroutine

  ! The skewed kernel's M2L on level 2.
  function by_definition(x) result(y)
    real(real64), intent(in) :: x(nodes, 64)
    real(real64) :: y(nodes, 64), t(order), at(3, nodes), r(3)
    integer(int64) :: cells(4, 64), d(3)
    integer :: i, j, l, m

    call farfold_chebyshev_nodes(t, stat); call ok()
    at = reshape([(((t(i), t(j), t(l), l = 1, order), j = 1, order), i = 1, order)], shape(at)) / 2
    cells = level_two()
    y = 0
    do i = 1, 64
      do j = 1, 64
        d = cells(2:, i) - cells(2:, j)
        if (all(abs(d) <= 1)) cycle
        do m = 1, nodes
          do l = 1, nodes
            r = (d + at(:, l) - at(:, m)) / 4
            y(l, i) = y(l, i) + skewed(r(1), r(2), r(3)) * x(m, j)
          end do
        end do
      end do
    end do
  end function

  subroutine compare(y, x, what)
    real(real64), intent(in) :: y(:, :), x(:, :)
    character(*), intent(in) :: what
    real(real64) :: exact(nodes, 64)

    exact = by_definition(x)
    call below(norm2(y - exact) / norm2(exact), tolerance, what)
  end subroutine

  subroutine m2l_matches_its_definition()
    type(farfold_m2l) :: m2l
    type(farfold_level_report), allocatable :: reports(:)
    real(real32) :: x(nodes, 64, 2), y(nodes, 64, 2)

    call random_number(x)
    x = x - 0.5
    y = 7
    call make_plan(m2l, real32, 64, .true.)
    call m2l%apply(x, y, stat, scale=1d60, check=.false., errmsg=message); call ok()
    call m2l%apply(x, y, stat, scale=1d60, errmsg=message)
    call fails(farfold_not_finite, 'overflows')
    call m2l%apply(x, y, stat, scale=2d0, overwrite=.true., errmsg=message); call ok()
    call m2l%apply(x(:, :, 2), y(:, :, 2), stat, errmsg=message); call ok()
    call compare(y(:, :, 1) / 2d0, real(x(:, :, 1), real64), 'overwritten')
    call compare(y(:, :, 2) / 3d0, real(x(:, :, 2), real64), 'added')

    call m2l%levels(reports, stat); call ok()
    call expect(size(reports) == 1, 'one level')
    call expect(reports(1)%level == 2 .and. reports(1)%order == order, 'level and order')
    call expect(reports(1)%cells == 64 .and. reports(1)%pairs == 64**2 - 1000, 'counts')
    call expect(index(reports(1)%why_not_folded, 'skewed') > 0, 'the reason')
  end subroutine

  subroutine m2l_takes_lists_and_pointers()
    type(farfold_m2l) :: m2l
    type(farfold_interactions) :: lists(2)
    integer(int64) :: cells(4, 64), table(216, 64), count
    integer :: rows(64, 64), i
    logical :: far(64, 64)
    real(real64), target :: x(nodes, 64), y(nodes, 64)
    type(c_ptr) :: from(64), to(64)

    cells = level_two()
    call farfold_cells_from_centres(2 * real(cells(2:, :)) + 2, [(2.0, i = 1, 64)], [1d0, 1d0, &
        1d0], 8d0, cells, stat, message); call ok()
    call expect(all(cells == level_two()), 'cells from centres')
    rows = spread([(i, i = 1, 64)], 2, 64)
    do i = 1, 64
      far(:, i) = any(abs(cells(2:, :) - spread(cells(2:, i), 2, 64)) > 1, 1)
    end do
    table = 0
    table(:64, :) = merge(rows, 0, far)
    call lists(1)%from_slots(cells, table, stat, errmsg=message); call ok()
    call lists(2)%from_pairs(cells, pack(rows, far), pack(transpose(rows), far), stat); call ok()

    call random_number(x)
    x(:, 5) = 0
    from = [(c_loc(x(1, i)), i = 1, 64)]
    to = [(c_loc(y(1, i)), i = 1, 64)]
    from(5) = c_null_ptr
    call make_plan(m2l, real64, 10, .true.)
    do i = 1, 2
      call lists(i)%pair_count(count, stat); call ok()
      call expect(count == 64**2 - 1000, 'the pairs')
      call m2l%set_interactions(lists(i), stat); call ok()
      y = 0
      call m2l%apply(from, to, stat, errmsg=message); call ok()
      call compare(y, x, 'through pointers')
    end do
  end subroutine

  subroutine m2l_takes_given_matrices()
    type(farfold_operators) :: operators
    type(farfold_interactions) :: lists
    type(farfold_m2l) :: m2l
    real(real64), allocatable :: matrices(:, :, :, :)
    real(real64) :: x(nodes, 64), y(nodes, 64)
    integer :: offsets(3, 0:215, 0:7), slot, octant

    call make_operators(operators)
    allocate (matrices(nodes, nodes, 0:215, 0:7), source=0d0)
    do octant = 0, 7
      do slot = 0, 215
        offsets(:, slot, octant) = mod(slot / [1, 6, 36], 6) - 2 - mod(octant / [4, 2, 1], 2)
        if (all(abs(offsets(:, slot, octant)) <= 1)) cycle
        call operators%matrix(3, offsets(:, slot, octant), matrices(:, :, slot, octant), &
            stat); call ok()
      end do
    end do
    call operators%from_matrices(matrices(2:, 2:, :, :), [1d0], stat, errmsg=message)
    call fails(farfold_invalid_argument, 'order**3')
    call operators%from_matrices(matrices, [0.125d0, 0.25d0, 0.5d0], stat, offsets=offsets, &
        tolerance=tolerance, errmsg=message); call ok()
    call lists%from_cells(level_two(), stat); call ok()
    call m2l%create(real64, device, operators, lists, stat, method=farfold_method_gemm, &
        host_arrays=.true.); call ok()
    call random_number(x)
    call m2l%apply(x, y, stat, overwrite=.true.); call ok()
    call compare(y, x, 'from matrices')
  end subroutine

  subroutine m2l_transposes()
    type(farfold_m2l) :: m2l
    real(real64) :: x(nodes, 64), aty(nodes, 64), y(nodes, 40), ax(nodes, 40)

    call random_number(x)
    call random_number(y)
    call make_plan(m2l, real64, 40, .true.)
    call m2l%apply(x, ax, stat, overwrite=.true., errmsg=message); call ok()
    call m2l%apply_transposed(y, aty, stat, overwrite=.true., errmsg=message); call ok()
    call below(abs(sum(ax * y) / sum(x * aty) - 1), 1d-12, 'the adjoint')
  end subroutine

end module
