#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/memo.hpp"
#include "farfold/fmm.hpp"
#include "farfold/operators.hpp"
#include "fmm/geometry/geometry.hpp"
#include "fmm/waves/series.hpp"

namespace farfold::detail {

struct AccuracyMemo;

/// How fine a far field is. Its aim is the relative error that samples of the kernel predict for
/// random charges, and the order, the rank and the leaf size follow from it (docs/fmm-method.md).
/// Copies share their operators.
class Accuracy {
 public:
  /// The first guess. Checks the options. A `memo` needs a kernel with a formula, and outlives all
  /// copies.
  Accuracy(Kernel kernel, const FmmOptions& options, bool is_float, AccuracyMemo* memo = nullptr);

  /// For a plan whose error was `excess` times what is allowed, which may be less than 1.
  [[nodiscard]] Accuracy refined(double excess, const Geometry& geometry) const;
  /// The same aim, with other arithmetic.
  [[nodiscard]] Accuracy with_float(bool in_float) const;

  /// The same aim, for cells with these sides over their shortest.
  [[nodiscard]] Accuracy with_stretch(const Point& stretch) const;

  /// The same, for one fixed map, which is symmetric if its kernel is.
  [[nodiscard]] Accuracy fixed() const {
    Accuracy other = *this;
    other.is_fixed_ = true;
    other.wave_degrees_.clear();
    return other;
  }
  [[nodiscard]] bool is_fixed() const noexcept { return is_fixed_; }

  /// In the coordinates in which the cells are cubes.
  [[nodiscard]] const Kernel& kernel() const noexcept { return kernel_; }
  [[nodiscard]] const Point& stretch() const noexcept { return stretch_; }
  [[nodiscard]] double aim() const noexcept { return aim_; }
  [[nodiscard]] bool in_float() const noexcept { return in_float_; }
  [[nodiscard]] std::int64_t leaf_size(bool on_cuda);

  /// The levels of plane waves: from the coarsest with pairs that they serve, down to the finest.
  [[nodiscard]] std::vector<WaveLevel> wave_levels(const Geometry& geometry);

  /// The least order that meets the aim on every other level with pairs, or else the highest.
  /// @throws Error `unreachable_tolerance` if even that one would not pass a check.
  [[nodiscard]] int order(const Geometry& geometry);
  /// The same, whatever it reaches.
  [[nodiscard]] int nearest_order(const Geometry& geometry);
  /// Whether the arithmetic and the highest order come close enough to the aim to be worth a try.
  [[nodiscard]] bool is_within_reach(const Geometry& geometry);
  /// Whether arrays in double can be served in float: it has the digits for the tolerance and the
  /// aim, and ample range for the kernel's values and derivatives. `stretch` is that of its
  /// anisotropy.
  [[nodiscard]] bool allows_float(const Geometry& geometry, double stretch);
  /// About how long one core takes to build the operators.
  [[nodiscard]] double setup_seconds(const Geometry& geometry);

  /// Makes `operators` serve a geometry with far pairs, and says whether they are new. A
  /// homogeneous kernel's are for a root of width 1.
  bool prepare(const Geometry& geometry);
  [[nodiscard]] const Operators& operators() const;

 private:
  friend struct AccuracyMemo;

  /// What serves the cells of one width.
  struct Probed {
    int order;
    double error;  ///< relative, as the aim is
    double size;   ///< of the kernel
  };

  [[nodiscard]] Accuracy with(double aim, bool in_float) const;
  /// With a relative error. None unless plane waves serve cells of this width best.
  [[nodiscard]] std::optional<WaveDegree> choose_degree(double width);
  /// The highest of all levels with pairs.
  [[nodiscard]] double wave_error(const Geometry& geometry);
  /// The same as `choose_degree` in open space, once for each width.
  [[nodiscard]] std::optional<WaveDegree> wave_degree(const Geometry& geometry, int level);
  /// A bit for each level that plane waves would serve.
  [[nodiscard]] std::uint64_t served_by_waves(const Geometry& geometry);
  /// The width of the cells of each level that needs operators of its own, from the coarsest on.
  [[nodiscard]] std::vector<double> widths_of(const Geometry& geometry);
  [[nodiscard]] Probed sample(double width, int first_order) const;
  /// The same, once for each width.
  [[nodiscard]] Probed probe(double width, int first_order);
  /// The highest order, error and size of all levels.
  [[nodiscard]] Probed probe(const Geometry& geometry);
  [[nodiscard]] double compression_tolerance() const;
  [[nodiscard]] Operators make_operators(double root_width, int order,
                                         std::uint64_t left_out) const;

  Kernel base_, kernel_;
  Point stretch_ = unstretched;
  FmmOptions options_;
  double aim_;
  bool in_float_;
  bool is_fixed_ = false;
  std::map<double, Probed> probed_;  ///< [cell width], for the root of `probed_root_`
  double probed_root_ = 0;
  std::map<double, std::optional<WaveDegree>> wave_degrees_;  ///< [cell width], likewise
  std::optional<Operators> operators_;
  std::uint64_t left_out_ = 0;  ///< by those, as `served_by_waves`
  AccuracyMemo* memo_;
  std::string kernel_key_;  ///< for the memo
};

/// Probes and operators that outlast a plan, for later ones on the same device.
struct AccuracyMemo {
  Memo<Accuracy::Probed> probes{256};
  Memo<std::optional<WaveDegree>> wave_degrees{64};
  Memo<Operators> operators{12};

  /// On the host, and apart from what the device's allocator has given.
  [[nodiscard]] std::size_t bytes() const;
};

}  // namespace farfold::detail
