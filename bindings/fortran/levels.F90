! What M2L does on each level, as farfold_m2l and farfold_fmm report it.
module farfold_levels
  use farfold_support
  implicit none
  private
  public :: farfold_level_report

  integer, parameter, public :: farfold_method_automatic = 0, farfold_method_reference = 1, &
      farfold_method_gemv = 2, farfold_method_gemv_batched = 3, farfold_method_gemm = 4, &
      farfold_method_folded = 5

  type :: farfold_level_report
    integer :: level, method, order, rank, full_precision_rank
    integer(int64) :: cells, pairs
    character(256) :: why_not_folded
  end type

end module
