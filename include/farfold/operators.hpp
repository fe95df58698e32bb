#pragma once

#include <concepts>
#include <memory>
#include <span>
#include <vector>

#include "farfold/array_view.hpp"
#include "farfold/cell.hpp"
#include "farfold/device.hpp"
#include "farfold/kernel.hpp"
#include "farfold/options.hpp"

namespace farfold {
namespace detail {
struct OperatorsAccess;
}

inline constexpr int min_order = 2;
inline constexpr int max_order = 18;

/// The `order` Chebyshev roots on [-1, 1], ascending. Node (i, j, k) of a cell has index
/// (i * order + j) * order + k.
std::vector<double> chebyshev_nodes(int order);

struct OperatorOptions {
  FARFOLD_MEMBERS(FARFOLD_OPERATOR_OPTIONS)  // see farfold/options.h
};

/// One level's operators in low-rank form, borrowed from their `Operators`. The operator of offset
/// d is factor * source_basis^T * matrices[d] * target_basis.
struct CompressedOperators {
  int rank;
  double factor;
  std::span<const double> source_basis;  ///< [source mode][value]
  std::span<const double> matrices;      ///< [offset][source mode][target mode]
  std::span<const double> target_basis;  ///< [target mode][value]
};

/// One level's dense operators on one device. Copies share the array.
template <std::floating_point Real>
struct DenseOperators {
  /// As in `Operators`.
  int multipole_size, local_size;
  /// Multiplies every entry of `matrices`.
  double factor;
  /// [offset][source value][target value], with offsets numbered by `offset_index`.
  std::shared_ptr<const Real> matrices;
};

/// The M2L operators of one kernel and order, for every level of a tree.
///
/// Each level's operators are built on the host, in double, when first used. Copies share them,
/// and any number of threads and plans may use one `Operators` at once. Whatever builds operators
/// throws `not_finite` for a kernel that returns NaN or Inf, and `invalid_argument` for one that
/// contradicts its traits.
class Operators {
 public:
  Operators(Kernel kernel, double root_width, OperatorOptions options = {});

  /// Operators that the caller has computed, in any basis of order^3 values a cell. They fold if
  /// they have the mirror symmetries of a kernel on symmetric nodes. All arrays are in host memory,
  /// and are copied.
  ///
  /// `matrices` is [8 octants][216 slots][source node][target node]. `offsets` is [octant][slot],
  /// or empty for `slot_offset`; a slot at an adjacent offset is not read. `factors` is [level],
  /// and multiplies the matrices.
  static Operators from_matrices(ArrayView<const double> matrices, ArrayView<const Offset> offsets,
                                 ArrayView<const double> factors, OperatorOptions options = {});
  static Operators from_matrices(ArrayView<const float> matrices, ArrayView<const Offset> offsets,
                                 ArrayView<const double> factors, OperatorOptions options = {});

  /// After `from_matrices` it holds the parity that was found, and cannot be evaluated.
  [[nodiscard]] const Kernel& kernel() const noexcept;
  /// 0 after `from_matrices`.
  [[nodiscard]] double root_width() const noexcept;
  [[nodiscard]] int order() const noexcept;
  [[nodiscard]] double tolerance() const noexcept;
  /// order^3
  [[nodiscard]] int nodes() const noexcept;
  /// Reals an expansion, which is [component][node]. A complex value is two of them.
  [[nodiscard]] int multipole_size() const noexcept;
  [[nodiscard]] int local_size() const noexcept;

  /// One dense operator, [source value][target value], straight from the kernel. It is real: a
  /// complex entry a + ib is the block [[a, b], [-b, a]].
  [[nodiscard]] std::vector<double> matrix(int level, Offset offset) const;

  /// All 316 dense operators, on `device`.
  template <std::floating_point Real>
  [[nodiscard]] DenseOperators<Real> dense(int level, const Device& device = Device::cpu()) const;

  [[nodiscard]] CompressedOperators compressed(int level) const;

 private:
  friend struct detail::OperatorsAccess;
  struct State;

  std::shared_ptr<State> state_;
};

}  // namespace farfold
