! One entry of built_in_kernels.inc: first its binding, and later its procedure.
#if !defined(CONSTRUCTORS)
    procedure :: KERNEL
#else
#if defined(PARAMETERS)
#define LEADING PARAMETERS,
#else
#define LEADING
#endif
  subroutine KERNEL(self, LEADING stat, errmsg)
    class(farfold_kernel), intent(inout) :: self
#if defined(PARAMETER_TYPE)
    PARAMETER_TYPE, intent(in) :: PARAMETERS
#elif defined(PARAMETERS)
    real(real64), intent(in) :: PARAMETERS
#endif
    integer, intent(out) :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_ptr) :: handle

    call relay(JOIN(c_kernel_,KERNEL)(LEADING handle), stat, errmsg)
    call keep(self, handle, stat, errmsg)
  end subroutine
#endif
#undef KERNEL
#undef PARAMETERS
#undef PARAMETER_TYPE
#undef LEADING
