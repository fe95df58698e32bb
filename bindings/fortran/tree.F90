#include "names.inc"
#define TEMPLATE "tree.inc"

! Two ways to cells: from their centres, and from points.
module farfold_trees
  use farfold_support
  implicit none
  private
  public :: farfold_octree, farfold_cells_from_centres

  ! Plain data on the host. A cell's points are point_order(first_point:), and its children are
  ! cells(:, first_child:).
  type :: farfold_octree
    real(real64) :: origin(3) = 0, root_width = 0
    integer(int64), allocatable :: cells(:, :)
    integer(int32), allocatable, dimension(:) :: first_point, point_count, first_child, &
        child_count, point_order
  contains
    procedure, private :: EACH_REAL(create)
    generic :: create => EACH_REAL(create)
  end type

  interface farfold_cells_from_centres
    module procedure EACH_REAL(from_centres)
  end interface

contains

  subroutine copy_out(tree, handle, points, stat, errmsg)
    type(farfold_octree), intent(out) :: tree
    type(c_ptr), intent(in) :: handle
    integer(int64), intent(in) :: points
    integer, intent(out) :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_octree_arrays) :: arrays
    integer(int64), pointer :: cells(:, :)
    integer(int32), pointer :: nodes(:, :), order(:)
    integer(int64) :: n

    arrays%struct_size = c_sizeof(arrays)
    call relay(c_octree_get_arrays(handle, arrays), stat, errmsg)
    if (stat /= 0) return
    tree%origin = arrays%origin
    tree%root_width = arrays%root_width
    n = arrays%cells%count
    allocate (tree%cells(4, n), tree%first_point(n), tree%point_count(n), tree%first_child(n), &
        tree%child_count(n), tree%point_order(points), stat=stat)
    call check_allocation('the octree', stat, errmsg)
    if (stat /= 0 .or. n == 0) return
    call c_f_pointer(arrays%cells%data, cells, [4_int64, n])
    call c_f_pointer(arrays%nodes, nodes, [4_int64, n])
    call c_f_pointer(arrays%point_order, order, [points])
    tree%cells(:, :) = cells
    tree%first_point(:) = nodes(1, :) + 1
    tree%point_count(:) = nodes(2, :)
    tree%first_child(:) = nodes(3, :) + 1
    tree%child_count(:) = nodes(4, :)
    tree%point_order(:) = order + 1
  end subroutine

#include "each_type.inc"

end module
