#include "names.inc"
#define SELF farfold_kernel

module farfold_kernels
  use farfold_support
  implicit none
  private
  public :: farfold_kernel, farfold_kernel_function

  integer, parameter, public :: farfold_parity_none = 0, farfold_parity_even = 1, &
      farfold_parity_odd = 2

  abstract interface
    ! (x, y, z) = target - source. It is called from several threads at once.
    real(real64) function farfold_kernel_function(x, y, z)
      import
      real(real64), intent(in) :: x, y, z
    end function
  end interface

  type, extends(object) :: farfold_kernel
  contains
#include "built_in_kernels.inc"
    procedure :: from_function, with_anisotropy, source_components, target_components, is_complex
    procedure, private :: helmholtz_real, helmholtz_complex
    generic :: helmholtz => helmholtz_real, helmholtz_complex
    procedure, private :: values_real, values_complex
    generic :: values => values_real, values_complex
    procedure, private :: assign
    generic :: assignment(=) => assign
  end type

  type :: callback
    procedure(farfold_kernel_function), pointer, nopass :: function
  end type

contains

  ! A query fails only for a null handle.
  integer function ask(query, handle)
    procedure(c_kernel_is_complex) :: query
    type(c_ptr), intent(in) :: handle
    integer(c_int) :: answer

    ask = 0
    if (query(handle, answer) == 0) ask = answer
  end function

  subroutine keep(self, handle, stat, errmsg)
    class(farfold_kernel), intent(inout) :: self
    type(c_ptr), intent(in) :: handle
    integer, intent(inout) :: stat
    character(*), intent(inout), optional :: errmsg
    type(layout) :: arrays

    if (stat /= 0) return
    arrays%sources%components = axis_of(ask(c_kernel_source_components, handle))
    arrays%targets%components = axis_of(ask(c_kernel_target_components, handle))
    arrays%is_complex = ask(c_kernel_is_complex, handle) /= 0
    call adopt(self, handle, c_kernel_destroy, arrays, stat, errmsg)
  end subroutine

#define CONSTRUCTORS
#include "built_in_kernels.inc"

  subroutine helmholtz_real(self, k, stat, errmsg)
    class(farfold_kernel), intent(inout) :: self
    real(real64), intent(in) :: k
    integer, intent(out) :: stat
    character(*), intent(inout), optional :: errmsg

    call helmholtz_complex(self, cmplx(k, 0, real64), stat, errmsg)
  end subroutine

  subroutine helmholtz_complex(self, k, stat, errmsg)
    class(farfold_kernel), intent(inout) :: self
    complex(real64), intent(in) :: k
    integer, intent(out) :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_ptr) :: handle

    call relay(c_kernel_helmholtz(real(k), aimag(k), handle), stat, errmsg)
    call keep(self, handle, stat, errmsg)
  end subroutine

  subroutine from_function(self, function, stat, name, homogeneity, parity, at_zero, errmsg)
    class(farfold_kernel), intent(inout) :: self
    procedure(farfold_kernel_function) :: function
    integer, intent(out) :: stat
    character(*), intent(inout), optional :: errmsg
    character(*), intent(in), optional :: name
    real(real64), intent(in), optional :: homogeneity, at_zero
    integer, intent(in), optional :: parity(3)
    character(256, c_char), target :: c_name
    type(callback), pointer :: kept
    type(c_kernel_traits) :: traits
    type(c_ptr) :: handle

    traits%struct_size = c_sizeof(traits)
    if (present(name)) then
      c_name = name(:min(len_trim(name), len(c_name) - 1)) // c_null_char
      traits%name = c_loc(c_name)
    end if
    if (present(parity)) traits%parity = parity
    traits%has_homogeneity = merge(1, 0, present(homogeneity))
    if (present(homogeneity)) traits%homogeneity = homogeneity
    traits%has_at_zero = merge(1, 0, present(at_zero))
    if (present(at_zero)) traits%at_zero = at_zero

    allocate (kept, stat=stat)
    call check_allocation('a kernel', stat, errmsg)
    if (stat /= 0) return
    kept%function => function
    call relay(c_kernel_from_function(c_funloc(farfold_fortran_evaluate), c_loc(kept), &
        c_funloc(farfold_fortran_release), traits, handle), stat, errmsg)
    call keep(self, handle, stat, errmsg)
  end subroutine

  recursive real(c_double) function farfold_fortran_evaluate(x, y, z, user_data) bind(c)
    real(c_double), value :: x, y, z
    type(c_ptr), value :: user_data
    type(callback), pointer :: kept

    call c_f_pointer(user_data, kept)
    farfold_fortran_evaluate = kept%function(x, y, z)
  end function

  recursive subroutine farfold_fortran_release(user_data) bind(c)
    type(c_ptr), value :: user_data
    type(callback), pointer :: kept

    call c_f_pointer(user_data, kept)
    deallocate (kept)
  end subroutine

  ! Makes `other` the kernel K(matmul(matrix, r)).
  subroutine with_anisotropy(self, matrix, other, stat, errmsg)
    class(farfold_kernel), intent(in) :: self
    real(real64), intent(in) :: matrix(3, 3)
    type(farfold_kernel), intent(inout) :: other
    integer, intent(out) :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_ptr) :: handle

    call relay(c_kernel_with_anisotropy(handle_of(self), transpose(matrix), handle), stat, errmsg)
    call keep(other, handle, stat, errmsg)
  end subroutine

  pure integer function source_components(self)
    class(farfold_kernel), intent(in) :: self
    type(layout) :: arrays

    arrays = layout_of(self)
    source_components = components_of(arrays%sources)
  end function

  pure integer function target_components(self)
    class(farfold_kernel), intent(in) :: self
    type(layout) :: arrays

    arrays = layout_of(self)
    target_components = components_of(arrays%targets)
  end function

  pure logical function is_complex(self)
    class(farfold_kernel), intent(in) :: self
    type(layout) :: arrays

    arrays = layout_of(self)
    is_complex = arrays%is_complex
  end function

  ! values(target component, source component)
  subroutine values_real(self, x, y, z, values, stat, errmsg)
    class(farfold_kernel), intent(in) :: self
    real(real64), intent(in) :: x, y, z
    real(real64), intent(inout) :: values(:, :)
    integer, intent(out) :: stat
    character(*), intent(inout), optional :: errmsg
    real(real64), target :: rows(self%source_components(), self%target_components())

    call read_values(self, x, y, z, shape(values, int64), c_loc(rows), f64, stat, errmsg)
    if (stat == 0) values = transpose(rows)
  end subroutine

  subroutine values_complex(self, x, y, z, values, stat, errmsg)
    class(farfold_kernel), intent(in) :: self
    real(real64), intent(in) :: x, y, z
    complex(real64), intent(inout) :: values(:, :)
    integer, intent(out) :: stat
    character(*), intent(inout), optional :: errmsg
    complex(real64), target :: rows(self%source_components(), self%target_components())

    call read_values(self, x, y, z, shape(values, int64), c_loc(rows), c128, stat, errmsg)
    if (stat == 0) values = transpose(rows)
  end subroutine

  subroutine read_values(self, x, y, z, given, rows, type, stat, errmsg)
    class(farfold_kernel), intent(in) :: self
    real(real64), intent(in) :: x, y, z
    integer(int64), intent(in) :: given(2)
    type(c_ptr), intent(in) :: rows
    integer(c_int), intent(in) :: type
    integer, intent(out) :: stat
    character(*), intent(inout), optional :: errmsg
    integer(int64) :: due(2)

    due = [self%target_components(), self%source_components()]
    call relay(c_kernel_values(handle_of(self), x, y, z, c_array(rows, product(due), 0, type)), &
        stat, errmsg)
    if (any(given /= due)) call refuse_shape('values', given, due, stat, errmsg)
  end subroutine

#include "assign.inc"

end module
