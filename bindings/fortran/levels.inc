  subroutine levels(self, reports, stat, errmsg)
    class(SELF), intent(in) :: self
    type(farfold_level_report), allocatable, intent(out) :: reports(:)
    integer, intent(out) :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_level_report) :: r
    integer(c_int) :: count, i

    call relay(C_CALL(level_count)(handle_of(self), count), stat, errmsg)
    if (stat /= 0) return
    allocate (reports(count), stat=stat)
    call check_allocation('reports', stat, errmsg)
    r%struct_size = c_sizeof(r)
    do i = 1, count
      if (stat == 0) call relay(C_CALL(level)(handle_of(self), i - 1, r), stat, errmsg)
      if (stat /= 0) return
      reports(i) = farfold_level_report(int(r%level), int(r%method), int(r%order), int(r%rank), &
          int(r%full_precision_rank), r%cells, r%pairs, '')
      call copy_string(r%why_not_folded, reports(i)%why_not_folded)
    end do
  end subroutine
