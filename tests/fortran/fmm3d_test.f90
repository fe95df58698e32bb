! FMM3D's entry points, called as its manual has them, against loops over all pairs.
program fmm3d_test
  use, intrinsic :: ieee_arithmetic, only: ieee_is_nan, ieee_value, ieee_quiet_nan
  use, intrinsic :: iso_c_binding, only: c_char, c_ptr, c_f_pointer
  use, intrinsic :: iso_fortran_env, only: int64
  implicit none
  interface
    type(c_ptr) function farfold_fmm3d_message() bind(c)
      import :: c_ptr
    end function
  end interface
  integer(int64), parameter :: n = 3000, m = 40, nd = 2, off = 0, on = 1, three = 3
  double precision, parameter :: eps = 1d-6, pi = acos(-1d0)
  complex(kind(eps)), parameter :: zk = (7d0, 0.5d0), zero = 0, unit = (0d0, 1d0)
  double precision :: x(3, n), y(3, m), q(nd, n), v(nd, 3, n), w(nd, 3, n)
  complex(kind(eps)) :: zq(n), zv(3, n)
  integer(int64) :: ier

  call random_init(repeatable=.true., image_distinct=.false.)
  call random_number(x)
  call random_number(y)
  call random_number(q)
  call random_number(v)
  call random_number(w)
  zq = cmplx(q(1, :), q(2, :), kind(eps))
  zv = cmplx(v(1, :, :), v(2, :, :), kind(eps))
  call laplace()
  call helmholtz()
  call stokes()
  call maxwell()
  call fmmlib3d()
  call errors()

contains

  ! The potential and its gradient at some points. For Laplace, the two densities are its parts.
  function exact(k, charges, dipoles, at) result(field)
    complex(kind(eps)), intent(in) :: k, charges(:), dipoles(:, :)
    double precision, intent(in) :: at(:, :)
    complex(kind(eps)) :: field(0:3, size(at, 2)), g, slope, bend, along
    double precision :: d(3), r
    integer :: i, j
    field = 0
    do i = 1, size(at, 2)
      do j = 1, n
        d = at(:, i) - x(:, j)
        r = norm2(d)
        if (r <= 0) cycle
        g = exp(unit * k * r) / (4 * pi * r)
        slope = g * (unit * k * r - 1) / r**2
        bend = g * (3 - 3 * unit * k * r - (k * r)**2) / r**4
        along = sum(dipoles(:, j) * d)
        field(0, i) = field(0, i) + charges(j) * g - along * slope
        field(1:, i) = field(1:, i) + (charges(j) * slope - along * bend) * d - dipoles(:, j) * slope
      end do
    end do
  end function

  subroutine expect(values, wanted, what)
    complex(kind(eps)), intent(in) :: values(:), wanted(:)
    character(*), intent(in) :: what
    if (ier /= 0 .or. .not. norm2(abs(values - wanted)) <= 2 * eps * norm2(abs(wanted))) error stop what
  end subroutine

  subroutine laplace()
    double precision :: pot(nd, n), grad(nd, 3, n), hess(nd, 6, n), pt(nd, m), gt(nd, 3, m), ht(nd, 6, m), one(m)
    complex(kind(eps)) :: f(0:3, m)
    call lfmm3d_st_cd_h_vec(nd, eps, n, x, q, v, pot, grad, hess, m, y, pt, gt, ht, ier)
    f = exact(zero, zq, zv, x(:, :m))
    call expect(pot(1, :m) + unit * pot(2, :m), f(0, :), 'laplace at the sources')
    f = exact(zero, zq, zv, y)
    call expect([gt(1, :, :) + unit * gt(2, :, :)], [f(1:, :)], 'its gradient at the targets')
    call expect([zero - ht(:, 1, :) - ht(:, 2, :)], [zero + ht(:, 3, :)], 'its Hessian')
    call l3ddirectcdp(nd, x, q, v, n, y, m, pt, 1d-16)
    call expect(pt(1, :) + unit * pt(2, :), 2 * f(0, :), 'direct sums add')
    call lfmm3d_t_c_p(eps, n, x, real(zq), m, y, one, ier)
    f = exact(zero, zero + real(zq), 0 * zv, y)
    call expect(zero + one, f(0, :), 'one density')
  end subroutine

  subroutine helmholtz()
    complex(kind(eps)) :: pot(n), grad(3, n), f(0:3, m)
    call hfmm3d_s_d_g(eps, zk, n, x, zv, pot, grad, ier)
    f = exact(zk, 0 * zq, zv, x(:, :m))
    call expect(pot(:m), f(0, :), 'helmholtz')
    call expect([grad(:, :m)], [f(1:, :)], 'its gradient')
  end subroutine

  subroutine stokes()
    double precision :: pot(nd, 3, m), pre(nd, m), none(1), u(3, m), p(m), d(3), r, a, b
    integer :: i, j
    call stfmm3d(nd, eps, n, x, on, v, on, v, w, off, none, none, off, none, none, &
                 off, none, none, none, m, y, 2_int64, pot, pre, none, ier)
    u = 0
    p = 0
    do i = 1, m
      do j = 1, n
        d = y(:, i) - x(:, j)
        r = norm2(d)
        a = sum(v(2, :, j) * d)
        b = sum(w(2, :, j) * d)
        u(:, i) = u(:, i) + (v(2, :, j) / r + a * d / r**3 + 6 * a * b * d / r**5) / (8 * pi)
        p(i) = p(i) + ((a - 2 * sum(v(2, :, j) * w(2, :, j))) / r**3 + 6 * a * b / r**5) / (4 * pi)
      end do
    end do
    call expect([zero + pot(2, :, :)], [zero + u], 'the velocity')
    call expect(zero + pre(2, :), zero + p, 'the pressure')
  end subroutine

  subroutine maxwell()
    complex(kind(eps)) :: e(3, m), divergence(m), none(1), f(0:3, m)
    call emfmm3d(on, eps, zk, n, x, off, none, off, none, on, zq, m, y, on, e, off, none, on, divergence, ier)
    f = exact(zk, zq, 0 * zv, y)
    call expect([e], [f(1:, :)], 'the electric field')
    call expect(divergence, -zk**2 * f(0, :), 'its divergence')
  end subroutine

  subroutine fmmlib3d()
    complex(kind(eps)) :: pot(n), fld(3, n), pt(m), ft(3, m), f(0:3, m)
    double precision :: along(3, n)
    along = w(1, :, :)
    call lfmm3dparttarg(ier, 2_int64, n, x, on, zq, on, zq, along, on, pot, off, fld, m, y, off, pt, on, ft)
    f = exact(zero, zq, spread(zq, 1, 3) * along, y)
    call expect([ft], [-f(1:, :)], 'the field of FMMLIB3D')
    call hfmm3dpart(ier, three, zk, n, x, off, zq, on, zq, along, on, pot, off, fld)
    f = exact(zk, 0 * zq, spread(zq, 1, 3) * along, x(:, :m))
    call expect(pot(:m), f(0, :), 'its waves')
  end subroutine

  subroutine errors()
    double precision :: pot(n), charges(n), bad(3, n)
    character(kind=c_char), pointer :: text(:)
    character(80) :: message
    charges = 1
    bad = x
    bad(2, 7) = ieee_value(eps, ieee_quiet_nan)
    call lfmm3d_s_c_p(eps, n, bad, charges, pot, ier)
    call c_f_pointer(farfold_fmm3d_message(), text, [len(message)])
    message = transfer(text, message)
    if (ier /= 103 .or. .not. all(ieee_is_nan(pot)) .or. index(message, 'sources') == 0) error stop 'a NaN'
    call lfmm3d_s_c_p(eps, -n, x, charges, pot, ier)
    if (ier /= 101) error stop 'a negative count'
    call lfmm3d_s_c_p(eps, off, x, charges, pot, ier)
    if (ier /= 0) error stop 'no sources'
  end subroutine

end program
