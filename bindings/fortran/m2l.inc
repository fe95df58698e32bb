#if defined(REALS) || defined(COMPLEXES) || defined(POINTERS)
  subroutine NAME(apply)(self, multipoles, locals, stat, stream, scale, overwrite, errmsg, check)
    class(SELF), intent(in) :: self
    ELEMENT, intent(in), target :: multipoles(..)
    ELEMENT, target :: locals(..)
    integer, intent(out) :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_ptr), intent(in), optional :: stream
    real(real64), intent(in), optional :: scale
    logical, intent(in), optional :: overwrite, check

    call multiply(self, C_CALL(apply), .false., multipoles, locals, &
        TAG, stream, scale, overwrite, check, stat, errmsg)
  end subroutine

  subroutine NAME(transposed)(self, at_targets, at_sources, stat, stream, scale, overwrite, &
      errmsg, check)
    class(SELF), intent(in) :: self
    ELEMENT, intent(in), target :: at_targets(..)
    ELEMENT, target :: at_sources(..)
    integer, intent(out) :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_ptr), intent(in), optional :: stream
    real(real64), intent(in), optional :: scale
    logical, intent(in), optional :: overwrite, check

    call multiply(self, C_CALL(apply_transposed), .true., at_targets, at_sources, &
        TAG, stream, scale, overwrite, check, stat, errmsg)
  end subroutine
#endif
