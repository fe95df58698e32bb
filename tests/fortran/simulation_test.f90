module simulation_test
  use support
  implicit none

  integer, parameter, private :: n = 200

contains

  subroutine make_solver(fmm, kernel, period)
    type(farfold_fmm), intent(inout) :: fmm
    type(farfold_kernel), intent(in) :: kernel
    real(real64), intent(in), optional :: period(:, :)

    call fmm%create(real64, device, kernel, stat, leaf_size=16, host_arrays=.true., &
        period=period, errmsg=message); call ok()
  end subroutine

  subroutine expect_potential(fmm, q, exact, what)
    type(farfold_fmm), intent(in) :: fmm
    real(real64), intent(in) :: q(:), exact(:)
    character(*), intent(in) :: what
    real(real64) :: u(size(exact))

    call fmm%apply(q, stat, potential=u, errmsg=message); call ok()
    call below(norm2(u - exact) / norm2(exact), 1d-4, what)
  end subroutine

  ! 1 / r, for a cubic spline of radius h.
  pure real(real64) function softened(r, h)
    real(real64), intent(in) :: r, h
    real(real64) :: u

    u = r / h
    if (u < 0.5d0) then
      softened = (14 - 80 * u**2 / 3 + 48 * u**4 - 32 * u**5) / (5 * h)
    else if (u < 1) then
      softened = (48 - 1 / u - 160 * u**2 + 240 * u**3 - 144 * u**4 + 32 * u**5) / (15 * h)
    else
      softened = 1 / r
    end if
  end function

  ! Rock salt's primitive cell, sheared so that its transpose spans another lattice.
  subroutine fmm_takes_lattice_vectors()
    real(real64), parameter :: cell(3, 3) = reshape([0, 1, 1, 1, 0, 1, 2, 1, 1], [3, 3]), &
        ions(3, 2) = reshape([0, 0, 0, 1, 0, 0], [3, 2]), q(2) = [1, -1], &
        salt(2) = -1.747564594633d0 * q
    type(farfold_device) :: cpu
    type(farfold_kernel) :: kernel
    type(farfold_fmm) :: fmm
    real(real64) :: u(2)

    call cpu%cpu(stat); call ok()
    call kernel%laplace(stat); call ok()
    call farfold_direct_sum(cpu, kernel, ions, q, stat, potential=u, period=cell, &
        errmsg=message); call ok()
    call below(norm2(u - salt), 1d-11, 'the exact sum')

    call make_solver(fmm, kernel, cell)
    call fmm%set_points(ions, stat, errmsg=message); call ok()
    call fmm%set_period(cell(:, :2), stat, errmsg=message)
    call fails(farfold_invalid_argument, 'period has the shape (3,2)')
    call fmm%create(real64, device, kernel, stat, period=2d0, errmsg=message)
    call fails(farfold_invalid_argument, 'period has the shape ()')
    call expect_potential(fmm, q, salt, 'rock salt')

    call fmm%set_period(2 * cell, stat, errmsg=message); call ok()
    call fmm%apply(q, stat, potential=u, errmsg=message)
    call fails(farfold_invalid_argument, 'set_points')
    call fmm%set_points(2 * ions, stat, errmsg=message); call ok()
    call expect_potential(fmm, q, salt / 2, 'twice the cell')

    call fmm%set_period([2d0, 0d0, 0d0], stat, errmsg=message); call ok()
    call fmm%set_points(ions, stat, errmsg=message); call ok()
    call expect_potential(fmm, q, -log(4d0) * q, 'a chain')
  end subroutine

  subroutine fmm_softens()
    type(farfold_kernel) :: kernel
    type(farfold_fmm) :: fmm
    real(real64) :: x(3, n), q(n), h(n), each(n), same(n), r
    integer :: i, j

    call random_number(x)
    call random_number(q)
    call random_number(h)
    h = 0.05d0 + h / 4
    each = 0
    same = 0
    do i = 1, n
      do j = 1, n
        if (i == j) cycle
        r = norm2(x(:, i) - x(:, j))
        each(i) = each(i) + q(j) * softened(r, max(h(i), h(j)))
        same(i) = same(i) + q(j) * softened(r, 0.25d0)
      end do
    end do
    call kernel%laplace(stat); call ok()
    call make_solver(fmm, kernel)
    call fmm%set_points(x, stat, softening=h, errmsg=message); call ok()
    call fmm%set_points(x, stat, softening=h(:1), errmsg=message)
    call fails(farfold_invalid_argument, 'softening has the shape (1)')
    call expect_potential(fmm, q, each, 'a radius a point')
    call fmm%set_points(real(x, real32), stat, softening=0.25, errmsg=message); call ok()
    call expect_potential(fmm, q, same, 'one radius')
  end subroutine

  subroutine fmm_excludes()
    type(farfold_kernel) :: kernel
    type(farfold_fmm) :: fmm
    real(real64) :: x(3, n), q(n), scales(n / 2), whole(n), bond(n)
    integer :: pairs(2, n / 2), i, j

    call random_number(x)
    call random_number(q)
    call random_number(scales)
    pairs = reshape([(i, i = 1, n)], shape(pairs))
    whole = 0
    do i = 1, n
      do j = 1, n
        if (i /= j) whole(i) = whole(i) + q(j) / norm2(x(:, i) - x(:, j))
      end do
      j = ieor(i - 1, 1) + 1
      bond(i) = q(j) / norm2(x(:, i) - x(:, j))
    end do
    call kernel%laplace(stat); call ok()
    call make_solver(fmm, kernel)
    call fmm%set_points(x, stat, errmsg=message); call ok()
    call fmm%set_exclusions(pairs, stat, errmsg=message); call ok()
    call expect_potential(fmm, q, whole - bond, 'no scale')
    call fmm%set_exclusions(int(pairs, int64), stat, scale=0.5d0, errmsg=message); call ok()
    call expect_potential(fmm, q, whole - bond / 2, 'one scale')
    call fmm%set_exclusions(pairs, stat, scale=scales, errmsg=message); call ok()

    call fmm%set_exclusions(pairs + 1, stat, errmsg=message)
    call fails(farfold_invalid_argument, '201')
    call fmm%set_exclusions(pairs - 1, stat, errmsg=message)
    call fails(farfold_invalid_argument, 'exclusion 1 has the index 0')
    call fmm%set_exclusions(reshape(pairs, [n / 2, 2]), stat, errmsg=message)
    call fails(farfold_invalid_argument, 'pairs has the shape (100,2)')
    call fmm%set_exclusions(pairs, stat, scale=scales(2:), errmsg=message)
    call fails(farfold_invalid_argument, 'scale has the shape (99)')
    call expect_potential(fmm, q, whole - bond * (1 - pack(spread(scales, 1, 2), .true.)), &
        'a scale a pair')
    call fmm%set_exclusions(pairs(:, :0), stat, errmsg=message); call ok()
    call expect_potential(fmm, q, whole, 'no pairs')
  end subroutine

  ! That of 1 / |(x, 2y, 3z)| is not symmetric.
  subroutine fmm_gives_the_virial()
    real(real64), parameter :: stretch(3, 3) = reshape([1, 0, 0, 0, 2, 0, 0, 0, 3], [3, 3])
    type(farfold_device) :: cpu
    type(farfold_kernel) :: round, kernel
    type(farfold_fmm) :: fmm
    real(real64) :: x(3, n), q(n, 2), exact(3, 3), w(3, 3, 2), r(3), force(3)
    integer :: i, j

    call random_number(x)
    call random_number(q(:, 1))
    q(:, 2) = 2 * q(:, 1)
    exact = 0
    do i = 1, n
      do j = 1, i - 1
        r = x(:, i) - x(:, j)
        force = q(i, 1) * q(j, 1) * matmul(stretch**2, r) / norm2(matmul(stretch, r))**3
        exact = exact + spread(force, 2, 3) * spread(r, 1, 3)
      end do
    end do
    call round%laplace(stat); call ok()
    call round%with_anisotropy(stretch, kernel, stat); call ok()
    call make_solver(fmm, kernel)
    call fmm%set_points(x, stat, errmsg=message); call ok()
    call fmm%virial(q(:, 1), w(:, :, 1), stat, errmsg=message); call ok()
    call below(norm2(w(:, :, 1) - exact) / norm2(exact), 1d-4, 'virial')
    call fmm%apply(q, stat, virial=w, errmsg=message); call ok()
    call below(norm2(w(:, :, 2) / 4 - exact) / norm2(exact), 1d-4, 'the second right-hand side')
    call fmm%apply(q(:, 1), stat, virial=r, errmsg=message)
    call fails(farfold_invalid_argument, 'virial has the shape (3)')

    call cpu%cpu(stat); call ok()
    call farfold_direct_sum(cpu, kernel, x, q(:, 1), stat, virial=w(:, :, 2), &
        errmsg=message); call ok()
    call below(norm2(w(:, :, 2) - exact) / norm2(exact), 1d-11, 'the exact sum')
    ! Only the entries off the diagonal show the order of the indices.
    call expect(norm2(transpose(exact) - exact) > 1d-3 * norm2(exact), 'no symmetry')
  end subroutine

end module
