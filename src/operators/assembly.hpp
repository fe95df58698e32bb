#pragma once

#include <array>
#include <span>
#include <variant>
#include <vector>

#include "farfold/cell.hpp"
#include "farfold/kernel.hpp"
#include "operators/matrix.hpp"
#include "operators/space.hpp"

namespace farfold::detail {

/// Where a slab's rows go.
template <class Real>
struct Slab {
  Real* first;
  std::ptrdiff_t row_stride;
  /// From one target component's columns to the next one's.
  std::ptrdiff_t component_stride;
};
using AnySlab = std::variant<Slab<float>, Slab<double>>;

/// A node of the source cell at an offset.
struct Site {
  Offset offset;
  std::array<int, 3> node;
};

/// Gives the dense operators between cells of one width, a slab at a time. Slab i holds every
/// source value's row, and for each target component the columns of the order^2 nodes (i, j, k).
/// Values are numbered as [component][node], and `Space::places` says where expansions have them.
class Assembler {
 public:
  /// If `transposed`, it gives the transposes of the operators at the opposite offsets.
  Assembler(const Space& source, const Space& target, bool transposed)
      : source_(transposed ? target : source),
        target_(transposed ? source : target),
        transposed_(transposed) {}
  virtual ~Assembler() = default;

  [[nodiscard]] const Space& source() const { return source_; }
  [[nodiscard]] const Space& target() const { return target_; }
  [[nodiscard]] bool is_transposed() const { return transposed_; }
  [[nodiscard]] int order() const { return source_.order; }
  [[nodiscard]] int nodes() const { return source_.nodes(); }
  [[nodiscard]] int slab_nodes() const { return order() * order(); }

  /// The values that occur in a slab.
  [[nodiscard]] virtual Matrix sample(const Offset& offset, int slab) const = 0;
  virtual void spread(const Matrix& samples, AnySlab to) const = 0;

  /// The values from `sites` to the 8 mirror images of the target's node at `position`, as
  /// [image][entry][site].
  virtual void sample_orbit(int position, std::span<const Site> sites, double* values) const = 0;
  [[nodiscard]] int entry(int target, int source) const {
    return transposed_ ? source * target_.components + target
                       : target * source_.components + source;
  }
  /// Whether neighbouring nodes have like values, so that a sample of them speaks for the rest.
  [[nodiscard]] virtual bool is_smooth() const = 0;

  /// Room for a slab, and the place in it for `spread`.
  [[nodiscard]] Matrix slab_matrix() const {
    return {source_.size(), target_.components * slab_nodes()};
  }
  [[nodiscard]] Slab<double> slab_in(Matrix& matrix) const {
    return {matrix[0], matrix.columns(), slab_nodes()};
  }

 private:
  Space source_, target_;
  bool transposed_;
};

/// Evaluates a kernel. Node differences repeat, so a slab has a quarter as many samples as entries.
class KernelAssembler final : public Assembler {
 public:
  /// Borrows `kernel`.
  KernelAssembler(const Kernel& kernel, int order, double width, bool transposed);

  [[nodiscard]] Matrix sample(const Offset& offset, int slab) const override;
  void spread(const Matrix& samples, AnySlab to) const override;
  void sample_orbit(int position, std::span<const Site> sites, double* values) const override;
  [[nodiscard]] bool is_smooth() const override;

  /// At the lowest orders, the orbits that compression asks for repeat the same few gaps many
  /// times. There this evaluates them once, for the offsets without a negative component if
  /// `mirrors_apply`.
  void tabulate(bool mirrors_apply);

 private:
  void look_up(const std::array<int, 3>& node, std::span<const Site> sites, double* values) const;
  template <class Real>
  void spread_as(const Matrix& samples, Slab<Real> to) const;
  template <class Real>
  void spread_plane(const double* plane, Real* lines, Real* first, std::ptrdiff_t stride) const;

  const Kernel* kernel_;
  double width_;  ///< negative if transposed
  /// The distinct values of target node - source node along an axis, in cell widths.
  std::vector<double> gaps_;
  /// [source node][target node] along an axis: the place in `gaps_`.
  std::vector<int> gap_index_;
  /// Empty, or [offset][entry][x gap][y gap][z gap].
  std::vector<Matrix> table_;
};

/// The power of two that brings `peak` into [1, 2), or 0 if `peak` has underflowed.
double unit_of(double peak);

}  // namespace farfold::detail
