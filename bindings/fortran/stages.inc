#if defined(REALS)
  subroutine NAME(set_points)(self, points, cells, stat, stream, errmsg)
    class(farfold_stages), intent(inout) :: self
    ELEMENT, intent(in), target :: points(:, :)
    integer(int32), intent(in), target :: cells(:)
    integer, intent(out) :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_ptr), intent(in), optional :: stream

    call place(self, points, TAG, cells, i32, stream, stat, errmsg)
  end subroutine

  subroutine NAME(set_points_wide)(self, points, cells, stat, stream, errmsg)
    class(farfold_stages), intent(inout) :: self
    ELEMENT, intent(in), target :: points(:, :)
    integer(int64), intent(in), target :: cells(:)
    integer, intent(out) :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_ptr), intent(in), optional :: stream

    call place(self, points, TAG, cells, i64, stream, stat, errmsg)
  end subroutine
#endif

#if defined(REALS) || defined(COMPLEXES)
  subroutine NAME(p2m)(self, charges, multipoles, stat, dipoles, stream, errmsg)
    class(farfold_stages), intent(in) :: self
    ELEMENT, intent(in), target :: charges(..)
    ELEMENT, intent(inout), target :: multipoles(..)
    integer, intent(out) :: stat
    character(*), intent(inout), optional :: errmsg
    ELEMENT, intent(in), target, optional :: dipoles(..)
    type(c_ptr), intent(in), optional :: stream
    type(c_inputs) :: inputs
    type(c_array) :: to
    type(layout) :: arrays

    arrays = layout_of(self)
    to = expansions('multipoles', multipoles, TAG, arrays, arrays%sources, stat, errmsg)
    inputs = inputs_of(charges, dipoles, TAG, arrays%sources, stat, errmsg)
    if (stat /= 0) return
    call relay(c_stages_p2m(handle_of(self), inputs, to, stream_of(stream)), stat, errmsg)
  end subroutine

  subroutine NAME(m2m)(self, multipoles, stat, stream, errmsg)
    class(farfold_stages), intent(in) :: self
    ELEMENT, intent(inout), target :: multipoles(..)
    integer, intent(out) :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_ptr), intent(in), optional :: stream
    type(c_array) :: both
    type(layout) :: arrays

    arrays = layout_of(self)
    both = expansions('multipoles', multipoles, TAG, arrays, arrays%sources, stat, errmsg)
    if (stat == 0) call relay(c_stages_m2m(handle_of(self), both, stream_of(stream)), stat, errmsg)
  end subroutine

  subroutine NAME(l2l)(self, locals, stat, stream, errmsg)
    class(farfold_stages), intent(in) :: self
    ELEMENT, intent(inout), target :: locals(..)
    integer, intent(out) :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_ptr), intent(in), optional :: stream
    type(c_array) :: both
    type(layout) :: arrays

    arrays = layout_of(self)
    both = expansions('locals', locals, TAG, arrays, arrays%targets, stat, errmsg)
    if (stat == 0) call relay(c_stages_l2l(handle_of(self), both, stream_of(stream)), stat, errmsg)
  end subroutine

  subroutine NAME(l2p)(self, locals, stat, potential, gradient, hessian, stream, errmsg)
    class(farfold_stages), intent(in) :: self
    ELEMENT, intent(in), target :: locals(..)
    integer, intent(out) :: stat
    character(*), intent(inout), optional :: errmsg
    ELEMENT, intent(inout), target, optional :: potential(..), gradient(..), hessian(..)
    type(c_ptr), intent(in), optional :: stream
    type(c_outputs) :: outputs
    type(c_array) :: from
    type(layout) :: arrays

    arrays = layout_of(self)
    from = expansions('locals', locals, TAG, arrays, arrays%targets, stat, errmsg)
    outputs = outputs_of(potential, gradient, hessian, TAG, &
        items(arrays%sources%count, arrays%targets%components), stat, errmsg)
    if (stat /= 0) return
    call relay(c_stages_l2p(handle_of(self), from, outputs, stream_of(stream)), stat, errmsg)
  end subroutine
#endif
