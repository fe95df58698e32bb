  subroutine APPLY(self, multipoles, locals, stat, stream, scale, overwrite, errmsg, check)
    class(farfold_distributed_m2l), intent(in) :: self
    ELEMENT, intent(in), target :: multipoles(..)
    ELEMENT, target :: locals(..)
    integer, intent(out) :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_ptr), intent(in), optional :: stream
    real(real64), intent(in), optional :: scale
    logical, intent(in), optional :: overwrite, check

    call multiply(self, .false., multipoles, locals, TAG, stream_of(stream), &
        options_of(scale, overwrite, check), stat, errmsg)
  end subroutine

  subroutine TRANSPOSED(self, at_targets, at_sources, stat, stream, scale, overwrite, errmsg, check)
    class(farfold_distributed_m2l), intent(in) :: self
    ELEMENT, intent(in), target :: at_targets(..)
    ELEMENT, target :: at_sources(..)
    integer, intent(out) :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_ptr), intent(in), optional :: stream
    real(real64), intent(in), optional :: scale
    logical, intent(in), optional :: overwrite, check

    call multiply(self, .true., at_targets, at_sources, TAG, stream_of(stream), &
        options_of(scale, overwrite, check), stat, errmsg)
  end subroutine

#undef ELEMENT
#undef TAG
#undef APPLY
#undef TRANSPOSED
