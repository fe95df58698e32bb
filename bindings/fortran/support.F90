! What all the types share: the C interface, errors, the ownership of handles, options, and checked
! views of arrays.
module farfold_support
  use, intrinsic :: iso_c_binding
  use, intrinsic :: iso_fortran_env, only: int32, int64, real32, real64
  implicit none

  integer, parameter :: farfold_success = 0, farfold_invalid_argument = 1, &
      farfold_wrong_memory = 2, farfold_not_finite = 3, farfold_unsupported = 4, &
      farfold_unreachable_tolerance = 5, farfold_out_of_memory = 6, farfold_no_device = 7, &
      farfold_device_failure = 8, farfold_internal_error = 100

  integer(c_int), parameter :: f32 = 1, f64 = 2, i32 = 3, i64 = 4, f32_pointers = 5, &
      f64_pointers = 6, c64 = 7, c128 = 8
  ! A type(c_ptr) has no precision: it takes that of its plan.
  integer(c_int), parameter :: pointers = 0
  ! An extent that is not checked, and one that is left out of a shape.
  integer(int64), parameter :: any_extent = -1, no_axis = -2

  ! Room for any of C's structs of options. Only C knows their fields and defaults.
  type, bind(c) :: c_options
    integer(c_int64_t) :: words(64)
  end type

  ! The other structs and the functions of C, with c_ for farfold_.
#include "c_interface.inc"

  ! An optional argument, as the value of a field of options. Its size is 0 if it is absent.
  type :: setting
    character(32) :: field
    integer(c_int) :: type = i64
    integer(int64) :: size = 0, words(9) = 0
  end type

  ! The points or cells at one end of a product, and the components that each has.
  type :: items
    integer(int64) :: count = any_extent, components = no_axis
  end type

  ! What an object knows of the arrays that it takes.
  type :: layout
    integer(c_int) :: precision = 0
    logical :: is_complex = .false.
    integer(int64) :: nodes = any_extent
    type(items) :: sources = items(), targets = items()
  end type

  abstract interface
    subroutine c_destructor(handle) bind(c)
      import
      type(c_ptr), value :: handle
    end subroutine
  end interface

  type, private :: shared_handle
    type(c_ptr) :: handle
    procedure(c_destructor), pointer, nopass :: destructor
    type(layout) :: arrays
    integer :: owners
  end type

  ! `home` is the address at which the reference was counted. Fortran copies bit by bit in places
  ! that defined assignment does not reach, and such a copy must not release what it never took.
  type, private :: reference
    type(shared_handle), pointer :: shared => null()
    integer(c_intptr_t) :: home = 0
  contains
    final :: release
  end type

  type :: object
    type(reference), private :: held
  contains
    procedure, non_overridable :: destroy
  end type

  interface
    integer(c_size_t) function c_strlen(string) bind(c, name='strlen')
      import
      type(c_ptr), value :: string
    end function
  end interface

  private :: release, address_of, destroy, shape_text

contains

  ! Keeps the first error of a call.
  subroutine refuse(code, message, stat, errmsg)
    integer, intent(in) :: code
    character(*), intent(in) :: message
    integer, intent(inout) :: stat
    character(*), intent(inout), optional :: errmsg

    if (stat /= 0) return
    stat = code
    if (present(errmsg)) errmsg = message
  end subroutine

  ! Takes the status of a C call.
  subroutine relay(status, stat, errmsg)
    integer(c_int), intent(in) :: status
    integer, intent(out) :: stat
    character(*), intent(inout), optional :: errmsg

    stat = status
    if (stat /= 0 .and. present(errmsg)) call copy_string(c_last_error(), errmsg)
  end subroutine

  ! Takes the `stat` of an allocate statement.
  subroutine check_allocation(name, stat, errmsg)
    character(*), intent(in) :: name
    integer, intent(inout) :: stat
    character(*), intent(inout), optional :: errmsg

    if (stat == 0) return
    stat = farfold_out_of_memory
    if (present(errmsg)) errmsg = 'the host ran out of memory for ' // name
  end subroutine

  subroutine copy_string(from, to)
    type(c_ptr), intent(in) :: from
    character(*), intent(out) :: to
    character(kind=c_char), pointer :: characters(:)
    integer :: i

    call c_f_pointer(from, characters, [c_strlen(from)])
    to = ''
    do i = 1, min(len(to), size(characters))
      to(i:i) = characters(i)
    end do
  end subroutine

  integer(c_intptr_t) function address_of(held)
    type(reference), intent(in), target :: held

    address_of = transfer(c_loc(held), address_of)
  end function

  impure elemental subroutine release(held)
    type(reference), intent(inout), target :: held

    if (.not. associated(held%shared)) return
    if (held%home == address_of(held)) then
      held%shared%owners = held%shared%owners - 1
      if (held%shared%owners == 0) then
        call held%shared%destructor(held%shared%handle)
        deallocate (held%shared)
      end if
    end if
    held%shared => null()
  end subroutine

  impure elemental subroutine destroy(self)
    class(object), intent(inout), target :: self

    call release(self%held)
  end subroutine

  subroutine share(to, from)
    class(object), intent(inout), target :: to
    class(object), intent(in) :: from
    type(shared_handle), pointer :: shared

    shared => from%held%shared
    if (associated(shared)) shared%owners = shared%owners + 1
    call release(to%held)
    to%held%shared => shared
    to%held%home = address_of(to%held)
  end subroutine

  ! Makes `self` the owner of a new handle. After an error it is as it was.
  subroutine adopt(self, handle, destructor, arrays, stat, errmsg)
    class(object), intent(inout), target :: self
    type(c_ptr), intent(in) :: handle
    procedure(c_destructor) :: destructor
    type(layout), intent(in) :: arrays
    integer, intent(inout) :: stat
    character(*), intent(inout), optional :: errmsg
    type(shared_handle), pointer :: shared

    if (stat /= 0) return
    allocate (shared, stat=stat)
    if (stat /= 0) then
      call destructor(handle)
      call check_allocation('a handle', stat, errmsg)
      return
    end if
    shared%handle = handle
    shared%destructor => destructor
    shared%arrays = arrays
    shared%owners = 1
    call release(self%held)
    self%held%shared => shared
    self%held%home = address_of(self%held)
  end subroutine

  ! Null for an empty object, which the C call then refuses.
  type(c_ptr) function handle_of(self)
    class(object), intent(in) :: self

    handle_of = c_null_ptr
    if (associated(self%held%shared)) handle_of = self%held%shared%handle
  end function

  pure type(layout) function layout_of(self)
    class(object), intent(in) :: self

    layout_of = layout()
    if (associated(self%held%shared)) layout_of = self%held%shared%arrays
  end function

  ! Arrays have no axis for a single component.
  pure integer(int64) function axis_of(components)
    integer, intent(in) :: components

    axis_of = merge(no_axis, int(components, int64), components == 1)
  end function

  pure integer function components_of(at)
    type(items), intent(in) :: at

    components_of = int(max(at%components, 1_int64))
  end function

  subroutine set_counts(self, sources, targets)
    class(object), intent(inout) :: self
    integer(int64), intent(in), optional :: sources, targets

    if (present(sources)) self%held%shared%arrays%sources%count = sources
    if (present(targets)) self%held%shared%arrays%targets%count = targets
  end subroutine

  type(c_ptr) function stream_of(stream)
    type(c_ptr), intent(in), optional :: stream

    stream_of = c_null_ptr
    if (present(stream)) stream_of = stream
  end function

  ! Takes one optional argument, under the keyword for its type. `unless` gives its opposite.
  pure type(setting) function option(field, real, triple, integer, flag, unless, address)
    character(*), intent(in) :: field
    real(real64), intent(in), optional :: real, triple(3)
    integer, intent(in), optional :: integer
    logical, intent(in), optional :: flag, unless
    type(c_ptr), intent(in), optional :: address

    option = setting(field)
    if (present(real)) option = setting(field, f64, 1, transfer(real, 0_int64))
    if (present(triple)) option = reals_setting(field, triple)
    if (present(integer)) option = setting(field, i64, 1, integer)
    if (present(flag)) option = setting(field, i64, 1, merge(1, 0, flag))
    if (present(unless)) option = setting(field, i64, 1, merge(0, 1, unless))
    if (present(address)) option = setting(field, i64, 1, transfer(address, 0_int64))
  end function

  pure type(setting) function reals_setting(field, values)
    character(*), intent(in) :: field
    real(real64), intent(in) :: values(:)

    reals_setting = setting(field, f64, size(values))
    reals_setting%words(:size(values)) = transfer(values, 0_int64, size(values))
  end function

  ! Three lengths, or three lattice vectors as columns.
  type(setting) function period_setting(period, stat, errmsg) result(box)
    real(real64), intent(in), optional :: period(..)
    integer, intent(out) :: stat
    character(*), intent(inout), optional :: errmsg

    stat = 0
    box = setting('period')
    if (.not. present(period)) return
    select rank (period)
    rank (1)
      if (size(period) == 3) box = reals_setting('period', period)
    rank (2)
      if (all(shape(period) == 3)) box = reals_setting('period_vectors', reshape(period, [9]))
    end select
    if (box%size == 0) call refuse(farfold_invalid_argument, 'period has the shape ' // &
        trim(shape_text(shape(period, int64))) // ', where (3) or (3,3) is due', stat, errmsg)
  end function

  ! C's struct of this name, with its defaults but for the settings. After an error C refuses it.
  type(c_options) function options_of(type, settings, stat, errmsg)
    character(*), intent(in) :: type
    type(setting), intent(in), target :: settings(:)
    integer, intent(out) :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_options), target :: made
    integer :: i

    call relay(c_options_init(type // c_null_char, c_loc(made), c_sizeof(made)), stat, errmsg)
    do i = 1, size(settings)
      if (stat /= 0 .or. settings(i)%size == 0) cycle
      call relay(c_options_set(type // c_null_char, c_loc(made), &
          trim(settings(i)%field) // c_null_char, &
          c_array(c_loc(settings(i)%words), settings(i)%size, 0, settings(i)%type)), stat, errmsg)
    end do
    if (stat /= 0) made%words(1) = 0
    options_of = made
  end function

  integer(c_int) function precision_of(real_kind, stat, errmsg)
    integer, intent(in) :: real_kind
    integer, intent(inout) :: stat
    character(*), intent(inout), optional :: errmsg
    character(11) :: text

    precision_of = merge(f32, f64, real_kind == real32)
    if (real_kind == real32 .or. real_kind == real64) return
    write (text, '(i0)') real_kind
    call refuse(farfold_invalid_argument, &
        'kind is ' // trim(text) // ', but must be real32 or real64', stat, errmsg)
  end function

  character(360) function shape_text(extents)
    integer(int64), intent(in) :: extents(:)
    character(22) :: extent
    integer :: i

    shape_text = ''
    do i = 1, size(extents)
      extent = '*'
      if (extents(i) >= 0) write (extent, '(i0)') extents(i)
      shape_text = trim(shape_text) // merge(' ', ',', i == 1) // extent
    end do
    shape_text = '(' // trim(shape_text(2:)) // ')'
  end function

  subroutine refuse_shape(name, given, due, stat, errmsg)
    character(*), intent(in) :: name
    integer(int64), intent(in) :: given(:), due(:)
    integer, intent(inout) :: stat
    character(*), intent(inout), optional :: errmsg

    call refuse(farfold_invalid_argument, name // ' has the shape ' // trim(shape_text(given)) // &
        ', where ' // trim(shape_text(due)) // ' is due', stat, errmsg)
  end subroutine

  ! An array of these `extents`, or with one more for right-hand sides. Its elements are never
  ! touched, since they may be in device memory.
  type(c_array) function view(name, array, type, extents, stat, errmsg)
    character(*), intent(in) :: name
    type(*), target, optional :: array(..)
    integer(c_int), intent(in) :: type
    integer(int64), intent(in) :: extents(:)
    integer, intent(inout) :: stat
    character(*), intent(inout), optional :: errmsg
    integer(int64) :: given(15), due(4)
    integer :: axes, n, i
    logical :: fits

    view = c_array()
    if (.not. present(array)) return
    axes = rank(array)
    do i = 1, axes
      given(i) = size(array, i, int64)
    end do
    n = count(extents /= no_axis)
    due(:n) = pack(extents, extents /= no_axis)
    fits = axes == n .or. axes == n + 1
    if (fits) fits = all(given(:n) == due(:n) .or. due(:n) == any_extent) &
        .and. all(given(:axes) >= 0)
    if (.not. fits) then
      call refuse_shape(name, given(:axes), due(:n), stat, errmsg)
      return
    end if
    view%type = type
    view%size = product(given(:axes))
    if (view%size == 0) return
    if (view%size == 1 .or. is_contiguous(array)) then
      view%data = c_loc(array)
    else
      call refuse(farfold_invalid_argument, name // ' is not contiguous', stat, errmsg)
    end if
  end function

  ! Of an array (3, n) or (2, n).
  type(c_points) function point_view(name, points, type, stat, errmsg)
    character(*), intent(in) :: name
    type(*), target :: points(..)
    integer(c_int), intent(in) :: type
    integer, intent(inout) :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_array) :: values
    integer(int64) :: axes

    axes = merge(2, 3, size(points, 1) == 2)
    values = view(name, points, type, [axes, any_extent], stat, errmsg)
    point_view = c_points(values%data, values%size / axes, int(axes, c_int32_t), type)
  end function

  type(c_cells) function cell_view(name, cells, stat, errmsg)
    character(*), intent(in) :: name
    integer(int64), intent(in), target :: cells(:, :)
    integer, intent(inout) :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_array) :: values

    values = view(name, cells, i64, [4_int64, any_extent], stat, errmsg)
    cell_view = c_cells(values%data, values%size / 4)
  end function

  ! Beside dipoles, charges of size 0 are left out: a generic call cannot omit them.
  type(c_inputs) function inputs_of(charges, dipoles, type, at, stat, errmsg) result(inputs)
    type(*), target :: charges(..)
    type(*), target, optional :: dipoles(..)
    integer(c_int), intent(in) :: type
    type(items), intent(in) :: at
    integer, intent(inout) :: stat
    character(*), intent(inout), optional :: errmsg

    inputs%struct_size = c_sizeof(inputs)
    inputs%charges = c_array()
    if (size(charges, kind=int64) /= 0 .or. .not. present(dipoles)) &
        inputs%charges = view('charges', charges, type, [at%components, at%count], stat, errmsg)
    inputs%dipoles = view('dipoles', dipoles, type, [3_int64, at%components, at%count], stat, &
        errmsg)
  end function

  type(c_outputs) function outputs_of(potential, gradient, hessian, type, at, stat, errmsg, &
      virial) result(outputs)
    type(*), target, optional :: potential(..), gradient(..), hessian(..), virial(..)
    integer(c_int), intent(in) :: type
    type(items), intent(in) :: at
    integer, intent(inout) :: stat
    character(*), intent(inout), optional :: errmsg
    integer(int64) :: each(2)

    each = [at%components, at%count]
    outputs%struct_size = c_sizeof(outputs)
    outputs%potential = view('potential', potential, type, each, stat, errmsg)
    outputs%gradient = view('gradient', gradient, type, [3_int64, each], stat, errmsg)
    outputs%hessian = view('hessian', hessian, type, [6_int64, each], stat, errmsg)
    outputs%virial = view('virial', virial, type, [3_int64, 3_int64], stat, errmsg)
  end function

end module
