module fmm_test
  use support
  implicit none

  integer, parameter :: n = 1200, m = 500

contains

  ! Two clusters in opposite corners, so that all pairs between them are far.
  subroutine stages_compose_to_the_far_field()
    type(farfold_octree) :: tree
    type(farfold_kernel) :: kernel
    type(farfold_operators) :: operators
    type(farfold_interactions) :: lists
    type(farfold_m2l) :: m2l
    type(farfold_stages) :: stages
    real(real64) :: points(3, n), q(n), u(n), exact(n)
    real(real64), allocatable :: multipoles(:, :), locals(:, :)
    integer :: leaves(n), cell, first

    call random_number(points)
    call random_number(q)
    points(:, m + 1:) = points(:, m + 1:) + 4
    q(:m) = 0
    call tree%create(real(points, real32), stat); call ok()
    call expect(tree%point_count(1) == n, 'a tree of points in real32')
    call tree%create(points, stat, leaf_size=100); call ok()
    call expect(tree%first_child(1) == 2 .and. tree%child_count(1) == 2, "the root's children")
    do cell = 1, size(tree%cells, 2)
      first = tree%first_point(cell)
      leaves(tree%point_order(first:first + tree%point_count(cell) - 1)) = cell
    end do

    call make_skewed(kernel)
    call operators%create(kernel, tree%root_width, stat, order=5); call ok()
    call lists%from_cells(tree%cells, stat); call ok()
    call m2l%create(real64, device, operators, lists, stat); call ok()
    call stages%create(real64, device, operators, tree%origin, tree%cells, stat); call ok()
    call stages%set_points(points, leaves, stat, errmsg=message); call ok()
    allocate (multipoles(operators%nodes(), size(tree%cells, 2)), source=0d0)
    allocate (locals, source=multipoles)
    call stages%p2m(q, multipoles, stat); call ok()
    call stages%m2m(multipoles, stat); call ok()
    call m2l%apply(multipoles, locals, stat); call ok()
    call stages%l2l(locals, stat); call ok()
    call stages%l2p(locals, stat, potential=u); call ok()
    call farfold_direct_sum(device, kernel, points, q, stat, potential=exact); call ok()
    call below(norm2(u(:m) - exact(:m)) / norm2(exact(:m)), 1d-4, 'the far field')
  end subroutine

  subroutine fmm_matches_the_direct_sum()
    type(farfold_kernel) :: kernel
    type(farfold_device) :: cpu
    type(farfold_fmm) :: fmm
    type(farfold_error_estimate) :: estimate
    type(farfold_level_report), allocatable :: reports(:)
    real(real32) :: sources(3, n), targets(3, m), q(n, 2)
    real(real32) :: u(m, 2), g(3, m, 2), exact_u(m, 2), exact_g(3, m, 2)
    real(real64) :: errors(2)

    call random_number(sources)
    call random_number(targets)
    call random_number(q)
    call kernel%plummer(0.01d0, stat); call ok()
    call fmm%create(real32, device, kernel, stat, tolerance=1d-3, derivatives=.true., &
        leaf_size=20, host_arrays=.true.); call ok()
    call fmm%set_points(sources, stat); call ok()
    call fmm%set_targets(targets, stat); call ok()
    call fmm%apply(q, stat, potential=u, gradient=g, errmsg=message); call ok()
    call cpu%cpu(stat); call ok()
    call farfold_direct_sum(cpu, kernel, sources, q, stat, targets, exact_u, exact_g); call ok()
    errors = [norm2(u - exact_u) / norm2(exact_u), norm2(g - exact_g) / norm2(exact_g)]
    call below(maxval(errors), 1d-3, 'potential and gradient')

    ! With every target sampled, the estimate is the error, but for the exact sums' rounding.
    call fmm%estimate_error(q, estimate, stat, potential=u, gradient=g, errmsg=message); call ok()
    call below(maxval(abs([estimate%potential, estimate%gradient] - errors)), 1d-7, 'estimates')
    call fmm%levels(reports, stat); call ok()
    call expect(size(reports) > 0, 'a far field')
  end subroutine

  subroutine fmm_splits_near_from_far()
    type(farfold_kernel) :: kernel
    type(farfold_fmm) :: fmm
    real(real64) :: points(3, n), q(n), whole(n), u(n)
    integer(int64), allocatable :: rows(:)
    integer, allocatable :: columns(:)
    integer(int64) :: k
    integer :: i, j

    call random_number(points)
    call random_number(q)
    call kernel%laplace(stat); call ok()
    call fmm%create(real64, device, kernel, stat, tolerance=1d-3, leaf_size=20, &
        reduced_precision=.false., host_arrays=.true.); call ok()
    call fmm%set_points(points, stat); call ok()
    call fmm%apply(q, stat, potential=whole); call ok()
    call fmm%apply(q, stat, potential=u, far_field_only=.true.); call ok()
    call fmm%near_pairs(rows, columns, stat, errmsg=message); call ok()
    call expect(rows(1) == 1 .and. size(columns) < n**2, 'some pairs, from 1')
    do i = 1, n
      do k = rows(i), rows(i + 1) - 1
        j = columns(k)
        if (j /= i) u(i) = u(i) + q(j) / norm2(points(:, i) - points(:, j))
      end do
    end do
    call below(norm2(u - whole) / norm2(whole), 1d-12, 'far and near')
  end subroutine

  ! On CUDA, where a function is refused, only the two sets of points break the symmetry.
  subroutine fmm_transposes()
    type(farfold_kernel) :: kernel
    type(farfold_fmm) :: first, fmm
    real(real64) :: sources(3, n), targets(3, m), x(n), aty(n), y(m), ax(m)

    call random_number(sources)
    call random_number(targets)
    call random_number(x)
    call random_number(y)
    call make_skewed(kernel)
    if (on_cuda) then
      call first%create(real64, device, kernel, stat, errmsg=message)
      call fails(farfold_unsupported, 'skewed')
      call kernel%yukawa(1d0, stat); call ok()
    end if
    call first%create(real64, device, kernel, stat, tolerance=1d-3, leaf_size=20, &
        host_arrays=.true.); call ok()
    call first%set_points(sources, stat, targets=targets); call ok()
    call first%linear(fmm, stat); call ok()
    call first%destroy()
    call fmm%apply(x, stat, potential=ax, errmsg=message); call ok()
    call fmm%apply_transposed(y, stat, potential=aty, errmsg=message); call ok()
    call below(abs(dot_product(ax, y) / dot_product(x, aty) - 1), 1d-12, 'the adjoint')
  end subroutine

  ! Rock salt in a periodic box.
  subroutine fmm_measures_its_error()
    type(farfold_kernel) :: kernel
    type(farfold_fmm) :: fmm
    type(farfold_error_estimate) :: error
    type(farfold_device) :: cpu
    real(real64) :: points(3, 64), q(64), u(64), exact(64)
    logical :: measured
    integer :: i

    do i = 0, 63
      points(:, i + 1) = [i / 16, mod(i / 4, 4), mod(i, 4)]
      q(i + 1) = (-1)**nint(sum(points(:, i + 1)))
    end do
    call kernel%laplace(stat); call ok()
    call cpu%cpu(stat); call ok()
    call farfold_direct_sum(cpu, kernel, points, q, stat, potential=exact, &
        period=[4d0, 4d0, 4d0], neutralise=.true.); call ok()
    call below(abs(exact(1) + 1.747564594633d0), 1d-11, "Madelung's constant")
    call fmm%create(real64, device, kernel, stat, period=[4d0, 4d0, 4d0], leaf_size=64, &
        host_arrays=.true.); call ok()
    call fmm%set_points(points, stat); call ok()
    call fmm%apply(q, stat, potential=u, check=.false.); call ok()
    call fmm%apply_transposed(q, stat, potential=u, check=.false.); call ok()
    call fmm%measured_error(error, measured, stat); call ok()
    call expect(.not. measured, 'no check yet')
    call fmm%apply(q, stat, potential=u); call ok()
    call fmm%measured_error(error, measured, stat); call ok()
    call expect(measured .and. error%potential > 0, 'a check')
    call below(abs(error%potential - norm2(u - exact) / norm2(exact)), 2d-6, 'the measured error')
  end subroutine

end module
