#if defined(REALS)
  subroutine NAME(create)(self, points, stat, leaf_size, stream, errmsg)
    class(farfold_octree), intent(inout) :: self
    ELEMENT, intent(in), target :: points(:, :)
    integer, intent(out) :: stat
    character(*), intent(inout), optional :: errmsg
    integer, intent(in), optional :: leaf_size
    type(c_ptr), intent(in), optional :: stream
    type(c_points) :: given
    type(c_options) :: options
    type(c_ptr) :: handle

    options = options_of('farfold_octree_options', [ &
        option('leaf_size', integer=leaf_size), &
        option('stream', address=stream)], stat, errmsg)
    given = point_view('points', points, TAG, stat, errmsg)
    if (stat == 0) call relay(c_octree_create(given, options, handle), stat, errmsg)
    if (stat /= 0) return
    call copy_out(self, handle, given%count, stat, errmsg)
    call c_octree_destroy(handle)
  end subroutine

  subroutine NAME(from_centres)(centres, widths, origin, root_width, cells, stat, errmsg)
    ELEMENT, intent(in), target :: centres(:, :), widths(:)
    real(real64), intent(in) :: origin(3), root_width
    integer(int64), intent(inout), target :: cells(:, :)
    integer, intent(out) :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_points) :: given
    type(c_array) :: sizes, to

    stat = 0
    given = point_view('centres', centres, TAG, stat, errmsg)
    sizes = view('widths', widths, TAG, [given%count], stat, errmsg)
    to = view('cells', cells, i64, [4_int64, given%count], stat, errmsg)
    if (stat /= 0) return
    call relay(c_cells_from_centres(given, sizes, origin, root_width, to%data), stat, errmsg)
  end subroutine
#endif
