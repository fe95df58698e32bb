#pragma once

// Runs one test body on every device, method and precision.

#include <gtest/gtest.h>

#include <limits>
#include <ostream>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "m2l/problem.hpp"

namespace farfold::test {

inline constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

enum class Precision { f32, f64 };

struct Variant {
  bool cuda;
  Precision precision;
  M2LOptions options;

  [[nodiscard]] Device device() const { return cuda ? Device::cuda() : Device::cpu(); }
  [[nodiscard]] bool compresses() const;
  /// The error that rounding alone can leave.
  [[nodiscard]] double rounding() const;
  /// The error allowed against the reference: the tolerance, or rounding for a dense method.
  [[nodiscard]] double bound(const Operators& operators) const;
};

/// As in "cuda_folded_f32", with "_full" after it where reduced precision is off.
std::ostream& operator<<(std::ostream& out, const Variant& variant);

/// All methods and `automatic` in both precisions on both devices, and the compressed methods also
/// without reduced precision.
std::vector<Variant> all_variants();

/// Those with `gemm` or `folded` on `device` that can serve the kernel and tolerance.
std::vector<Variant> compressed_variants(const Device& device, const Operators& operators);

bool has_parity(const Kernel& kernel);

/// How the arrays reach a plan.
struct Call {
  /// Values from one right-hand side to the next, or 0 for no gap.
  std::int64_t input_stride = 0, output_stride = 0;
  bool transposed = false;
  /// Through tables of pointers, to expansions that lie in reverse order with odd gaps.
  bool scattered = false;
  /// Unless 0, every pointer whose number is a multiple of this is null.
  std::size_t null_inputs = 0, null_outputs = 0;
  /// Otherwise that fails the test, since it would hide a fault of the method under test.
  bool may_turn_dense = false;
};

/// An `M2L` of either precision that takes and returns doubles on the host.
class Plan {
 public:
  Plan(const Variant& variant, const Problem& problem, const Device& device);
  Plan(const Variant& variant, const Problem& problem) : Plan(variant, problem, variant.device()) {}

  /// `locals` as `M2L::apply` leaves them.
  Values apply(const Values& multipoles, const Values& locals, M2LApplyOptions options = {},
               Call call = {});

  /// Overwrites locals that hold NaN, so that any it skips or reads will show.
  Values far_field(const Problem& problem);

  void set_interactions(const Interactions& interactions);
  [[nodiscard]] std::span<const LevelReport> levels() const;
  [[nodiscard]] std::size_t scratch_bytes() const;

 private:
  using Either = std::variant<M2L<float>, M2L<double>>;

  Device device_;  // of the arrays, and without the plan's allocator
  int multipole_size_, local_size_;
  Either m2l_;
};

/// A fixture for all variants. Instantiate it with FARFOLD_FOR_EACH_VARIANT.
class VariantTest : public ::testing::TestWithParam<Variant> {
 protected:
  void SetUp() override;

  /// Expects the reference's locals on every level, or a refusal if `folded` cannot apply.
  static void expect_like_reference(const Problem& problem, bool standard_lists = true);
};

#define FARFOLD_FOR_EACH_VARIANT(Suite)                                                     \
  INSTANTIATE_TEST_SUITE_P(On, Suite, ::testing::ValuesIn(::farfold::test::all_variants()), \
                           ::testing::PrintToStringParamName())

/// Order 4 and a tolerance of 1e-3, where the weak modes of 1/r can run in reduced precision. All
/// tests of a process share them.
const Operators& laplace_operators();

/// A few hundred cells on levels 0 to 4, with gaps in the families of levels 3 and 4.
Cells small_tree();

}  // namespace farfold::test
