#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "core/large_array.hpp"
#include "core/memo.hpp"
#include "farfold/operators.hpp"
#include "folding.hpp"
#include "operators/images.hpp"
#include "operators/sketch.hpp"
#include "operators/space.hpp"

namespace farfold::detail {

/// The modes of the sources or of the targets.
struct Basis {
  Space space;
  LargeArray<double> vectors;  ///< [mode][value]
  /// [mode]: the axes whose mirrors negate it; the others keep it. A mirror reverses the nodes, and
  /// negates the components that are odd in it. Empty unless the set has parity.
  std::vector<std::uint8_t> parity;

  [[nodiscard]] double operator()(int mode, int value) const {
    return vectors[static_cast<std::size_t>(mode) * space.size() + value];
  }
};

/// The compressed operators of one cell width. Modes are sorted by falling weight, so a leading
/// block of any size is a valid compression.
///
/// The dense operator of offset d, [source value][target value], is nearly
/// factor * source^T * matrix(d) * target, where `factor` belongs to a level. The
/// bases are orthonormal but for the quadrature weights, and the largest entry of the matrices is
/// near 1, so all three fit in a float.
struct OperatorSet {
  /// The fewest modes that meet the tolerance. 0 if the kernel vanishes at this width.
  int rank = 0;
  /// The modes stored: at least `rank`, and a multiple of 32 as far as there are any. Methods
  /// whose tiles have room for more than `rank` take the extra accuracy. A rank that is asked for
  /// is not rounded.
  int modes = 0;
  /// The error that a method may reach as `truncation` estimates it: the tolerance over its margin.
  double error_budget = 0;
  /// [k], for 0 <= k <= modes: the estimated relative error with k modes. It never rises.
  std::vector<double> truncation;

  Basis source, target;
  /// [matrix][source mode][target mode]: one for each offset, or with parity for each of the 56
  /// without a negative component.
  LargeArray<double> stored;
  double stored_scale = 1;            ///< multiplies `stored`
  std::vector<OperatorImage> images;  ///< [offset]
  /// Whether the kernel is even or odd along each axis.
  bool has_parity = false;

  /// Writes the entries of an offset's matrix from one source mode to the target modes from `first`
  /// on. Beyond `modes` they are zero.
  void copy_row(int offset, int source_mode, int first, std::span<double> to) const;
};

/// The operators of the leading `rank` <= `set.modes` modes, as [offset][source mode][target mode].
LargeArray<double> unfolded(const OperatorSet& set, int rank);

inline constexpr int folded_columns = 16;
using Strip = std::array<double, folded_columns>;

/// The folded operators' entries from one source mode a to the target modes b from `first` on, as
/// [target class i][term_index(D, m)][b - first]. The set has parity. With x = source * M for
/// each child o, and the sums of kernels/folding.hpp:
///
///   X[j][a]    = sum over o of (-1)^(o . (j ^ source.parity[a])) x[o][a]
///   Y[i][b]    = sum over terms and a of (the term's sum of neighbours' X[i ^ m][a]) * entry
///   y[o][b]    = sum over i of (-1)^(o . (i ^ target.parity[b])) Y[i][b]
///
/// The entries hold the transforms' factor 1/8.
void fold_rows(const OperatorSet& set, int source_mode, int first,
               std::span<Strip, 8 * term_count> rows);

/// The set whose operator at each offset is the transpose of this one's at the opposite offset.
OperatorSet transposed(const OperatorSet& set);

/// A level's share of its `Operators`. The levels of a homogeneous kernel share one set.
struct LevelOperators {
  std::shared_ptr<const OperatorSet> set;
  double factor = 0;
};

/// What `Fmm` knows beyond `OperatorOptions`.
struct OperatorTuning {
  /// Replaces the rank that the tolerance gives.
  std::optional<int> rank;
  /// If set, replaces the tolerance for cells of a width, whose far field may matter little.
  std::function<double(double width)> tolerance;
  /// Lays complex expansions out as two components, not interleaved.
  bool planar = false;
  /// If set, keeps what plans make of the operators on their device. All plans are then on that
  /// device, and are made by one thread at a time.
  std::shared_ptr<Memo<std::shared_ptr<const void>>> on_device = nullptr;
};

struct OperatorsAccess {
  /// Whether all levels share their operators but for a factor.
  static bool has_one_set(const Operators& operators);

  /// Whether the parts of complex values alternate in an expansion.
  static bool is_interleaved(const Operators& operators);

  /// For operators that have built nothing yet.
  static void tune(Operators& operators, OperatorTuning tuning);
  static bool is_tuned(const Operators& operators);

  /// `OperatorTuning::on_device`, or null.
  static Memo<std::shared_ptr<const void>>* on_device(const Operators& operators);
  /// Of the sets that have been built. No other thread may be using the operators.
  static std::size_t bytes(const Operators& operators);

  /// Builds the set on first use. It aims at the tolerance over 2^`guard_bits`, unless the
  /// operators are tuned.
  static LevelOperators level(const Operators& operators, int level, int guard_bits = 0);

  /// Builds it on first use.
  static Sketch sketch(const Operators& operators, int level, bool transposed);
};

}  // namespace farfold::detail
