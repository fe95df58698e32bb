#if defined(INTEGERS)
  ! table(216, target cell) holds sources from 1, and 0 for none.
  subroutine NAME(from_slots)(self, cells, table, stat, target_cells, device, stream, errmsg)
    class(farfold_interactions), intent(inout) :: self
    integer(int64), intent(in), target :: cells(:, :)
    ELEMENT, intent(in), target :: table(:, :)
    integer, intent(out) :: stat
    character(*), intent(inout), optional :: errmsg
    integer(int64), intent(in), target, optional :: target_cells(:, :)
    type(farfold_device), intent(in), optional :: device
    type(c_ptr), intent(in), optional :: stream
    type(request), target :: r
    type(c_array) :: slots
    type(c_ptr) :: handle

    call prepare(r, cells, target_cells, device, stream, stat, errmsg)
    slots = view('table', table, TAG, [216_int64, r%to%count], stat, errmsg)
    if (stat /= 0) return
    call relay(c_interactions_from_slots(r%from, r%separate, slots, 1, r%options, handle), &
        stat, errmsg)
    call keep(self, handle, r, stat, errmsg)
  end subroutine

  subroutine NAME(from_pairs)(self, cells, targets, sources, stat, target_cells, device, stream, &
      errmsg)
    class(farfold_interactions), intent(inout) :: self
    integer(int64), intent(in), target :: cells(:, :)
    ELEMENT, intent(in), target :: targets(:), sources(:)
    integer, intent(out) :: stat
    character(*), intent(inout), optional :: errmsg
    integer(int64), intent(in), target, optional :: target_cells(:, :)
    type(farfold_device), intent(in), optional :: device
    type(c_ptr), intent(in), optional :: stream
    type(request), target :: r
    type(c_array) :: rows, columns
    type(c_ptr) :: handle

    call prepare(r, cells, target_cells, device, stream, stat, errmsg)
    rows = view('targets', targets, TAG, [any_extent], stat, errmsg)
    columns = view('sources', sources, TAG, [rows%size], stat, errmsg)
    if (stat /= 0) return
    call relay(c_interactions_from_pairs(r%from, r%separate, rows, columns, 1, r%options, &
        handle), stat, errmsg)
    call keep(self, handle, r, stat, errmsg)
  end subroutine
#endif
