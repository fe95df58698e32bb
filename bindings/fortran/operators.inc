#if defined(REALS)
  ! matrices(target node, source node, 216, 8), factors from level 0 on, and offsets(3, 216, 8)
  subroutine NAME(from_matrices)(self, matrices, factors, stat, offsets, tolerance, errmsg)
    class(farfold_operators), intent(inout) :: self
    ELEMENT, intent(in), target :: matrices(:, :, :, :)
    real(real64), intent(in), target :: factors(:)
    integer, intent(out) :: stat
    character(*), intent(inout), optional :: errmsg
    integer(int32), intent(in), target, optional :: offsets(:, :, :)
    real(real64), intent(in), optional :: tolerance
    type(c_array) :: table, slots, levels
    type(c_options) :: options
    type(c_ptr) :: handle
    integer(int64) :: count
    integer :: order

    count = size(matrices, 1, int64)
    order = nint(real(count)**(1.0 / 3))
    options = operator_options(order, tolerance, stat, errmsg)
    if (int(order, int64)**3 /= count) call refuse(farfold_invalid_argument, &
        'the first extent of matrices must be order**3', stat, errmsg)
    table = view('matrices', matrices, TAG, [count, count, 216_int64, 8_int64], stat, errmsg)
    levels = view('factors', factors, f64, [any_extent], stat, errmsg)
    if (present(offsets)) slots = view('offsets', offsets, i32, [integer(int64) :: 3, 216, 8], &
        stat, errmsg)
    if (stat /= 0) return
    call relay(c_operators_from_matrices(table, slots%data, slots%size / 3, levels%data, &
        levels%size, options, handle), stat, errmsg)
    call keep(self, handle, layout(), stat, errmsg)
  end subroutine
#endif
