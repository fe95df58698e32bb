  subroutine APPLY(self, multipoles, locals, stat, stream, scale, overwrite, errmsg, check)
    class(farfold_m2l), intent(in) :: self
    ELEMENT, intent(in), target :: multipoles(..)
    ELEMENT, target :: locals(..)
    integer, intent(out) :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_ptr), intent(in), optional :: stream
    real(real64), intent(in), optional :: scale
    logical, intent(in), optional :: overwrite, check
    type(layout) :: arrays
    type(c_array) :: from, to

    stat = 0
    arrays = layout_of(self)
    from = expansions('multipoles', multipoles, TAG, arrays, arrays%sources, stat, errmsg)
    to = expansions('locals', locals, TAG, arrays, arrays%targets, stat, errmsg)
    if (stat /= 0) return
    call pass_status(c_m2l_apply(handle_of(self), from, to, stream_of(stream), &
        options_of(scale, overwrite, check)), stat, errmsg)
  end subroutine

  subroutine TRANSPOSED(self, at_targets, at_sources, stat, stream, scale, overwrite, errmsg, check)
    class(farfold_m2l), intent(in) :: self
    ELEMENT, intent(in), target :: at_targets(..)
    ELEMENT, target :: at_sources(..)
    integer, intent(out) :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_ptr), intent(in), optional :: stream
    real(real64), intent(in), optional :: scale
    logical, intent(in), optional :: overwrite, check
    type(layout) :: arrays
    type(c_array) :: from, to

    stat = 0
    arrays = layout_of(self)
    from = expansions('at_targets', at_targets, TAG, arrays, arrays%targets, stat, errmsg)
    to = expansions('at_sources', at_sources, TAG, arrays, arrays%sources, stat, errmsg)
    if (stat /= 0) return
    call pass_status(c_m2l_apply_transposed(handle_of(self), from, to, stream_of(stream), &
        options_of(scale, overwrite, check)), stat, errmsg)
  end subroutine

#undef ELEMENT
#undef TAG
#undef APPLY
#undef TRANSPOSED
