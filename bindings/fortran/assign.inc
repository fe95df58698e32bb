  ! For the type SELF alone, so that the compiler refuses to assign a kernel to a device.
  impure elemental subroutine assign(to, from)
    class(SELF), intent(inout) :: to
    type(SELF), intent(in) :: from

    call share(to, from)
  end subroutine
