/* Prints a Fortran program from the tables of options. It makes each call with no option, then with
 * each alone, and compares the struct that reaches options_spy.c with the one that is due. So it
 * does not compile if Fortran lacks an option. */

#include <farfold/farfold.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static void write_case(const char* call, const char* option, const char* value, const void* due) {
  int64_t words[64];
  memcpy(words, due, *(const size_t*)due);
  printf("  call %s%s%s)\n", call, option, value);
  printf("  call expect('%s%s', [integer(int64) :: %" PRId64, call, option, words[0]);
  for (int i = 1; i < words[0] / 8; ++i) printf(", &\n      %" PRId64 "_int64", words[i]);
  printf("])\n");
}

/* Each changes `due`, and gives the same value in Fortran. The spy's device is at the address 3. */
/* NOLINTBEGIN(readability-identifier-naming, bugprone-macro-parentheses, performance-no-int-to-ptr)
 */
#define SET_real(name) (due.name = 0.375, "0.375d0")
#define SET_int(name) (due.name = 3, "3")
#define SET_int64 SET_int
#define SET_optional_int SET_int
#define SET_optional_int64 SET_int
#define SET_method SET_int
#define SET_flag(name) ((due.name = !due.name) ? ".true." : ".false.")
#define SET_skippable(name) ((due.skip_##name = !due.skip_##name) ? ".false." : ".true.")
#define SET_triple(name) (due.name[0] = 1, due.name[1] = 2, due.name[2] = 3, "[1d0, 2d0, 3d0]")
#define SET_lengths SET_triple
#define SET_vectors(name) \
  (due.name##_vectors[5] = 1, "reshape([0, 0, 0, 0, 0, 1, 0, 0, 0] * 1d0, [3, 3])")
#define SET_stream(name) (due.name = (farfold_stream)3, "transfer(3_int64, c_null_ptr)")
#define SET_device(name) (due.name = (const farfold_device*)3, "device")
#define SET_cpp_only(name) NULL

#define CASE(kind, name, initial) \
  due = defaults;                 \
  value = SET_##kind(name);       \
  if (value != NULL) write_case(call, ", " #name "=", value, &due);

#define CASES(text, name, NAME) CASES_OF(text, name, NAME, FARFOLD_##NAME##_OPTIONS)
#define CASES_OF(text, name, NAME, TABLE)                                    \
  {                                                                          \
    const farfold_##name##_options defaults = FARFOLD_##NAME##_OPTIONS_INIT; \
    farfold_##name##_options due;                                            \
    const char *call = text, *value;                                         \
    write_case(call, "", "", &defaults);                                     \
    TABLE(CASE)                                                              \
  }

int main(void) {
  puts(
      "program options_test\n"
      "  use, intrinsic :: iso_c_binding\n"
      "  use, intrinsic :: iso_fortran_env\n"
      "  use farfold");
  if (TEST_WITH_MPI) puts("  use farfold_mpi");
  puts(
      "  implicit none\n"
      "  interface\n"
      "    logical(c_bool) function spy_saw(due) bind(c)\n"
      "      import\n"
      "      integer(c_int64_t), intent(in) :: due(*)\n"
      "    end function\n"
      "  end interface\n"
      "  type(farfold_device) :: device\n"
      "  type(farfold_kernel) :: kernel\n"
      "  type(farfold_operators) :: operators\n"
      "  type(farfold_interactions) :: lists\n"
      "  type(farfold_octree) :: tree\n"
      "  type(farfold_m2l) :: m2l\n"
      "  type(farfold_fmm) :: fmm");
  if (TEST_WITH_MPI) puts("  type(farfold_distributed_m2l) :: ranks");
  puts(
      "  integer(int64) :: cells(4, 1) = 0\n"
      "  real(real64) :: points(3, 1) = 0, q(1) = 0, x(8, 1) = 0, y(8, 1) = 0, w(3, 3) = 0\n"
      "  integer :: stat\n"
      "  call device%cpu(stat)");

  CASES("operators%create(kernel, 1d0, stat", operator, OPERATOR)
  CASES("lists%from_cells(cells, stat", interaction, INTERACTION)
  CASES("tree%create(points, stat", octree, OCTREE)
  CASES("m2l%create(real64, device, operators, lists, stat", m2l, M2L)
  CASES("m2l%apply(x, y, stat", m2l_apply, M2L_APPLY)
  CASES("m2l%apply_transposed(x, y, stat", m2l_apply, M2L_APPLY)
  CASES_OF("fmm%create(real64, device, kernel, stat", fmm, FMM, FARFOLD_FMM_OPTIONS_IN_C)
  CASES("fmm%apply(q, stat", fmm_apply, FMM_APPLY)
  CASES("fmm%apply_transposed(q, stat", fmm_apply, FMM_APPLY)
  CASES("fmm%virial(q, w, stat", fmm_apply, FMM_APPLY)
  CASES_OF("farfold_direct_sum(device, kernel, points, q, stat", direct_sum, DIRECT_SUM,
           FARFOLD_DIRECT_SUM_OPTIONS_IN_C)
  if (TEST_WITH_MPI) {
    CASES("ranks%create(0, real64, device, operators, cells, stat", distributed_m2l,
          DISTRIBUTED_M2L)
  }

  puts(
      "contains\n"
      "  subroutine expect(call, due)\n"
      "    character(*), intent(in) :: call\n"
      "    integer(int64), intent(in) :: due(:)\n"
      "    if (.not. spy_saw(due)) error stop 'other options than due reached C: ' // call\n"
      "  end subroutine\n"
      "end program");
  return 0;
}
/* NOLINTEND(readability-identifier-naming, bugprone-macro-parentheses, performance-no-int-to-ptr)
 */
