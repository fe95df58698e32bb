#include "operators/assembly.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "farfold/operators.hpp"
#include "formula/jumps.hpp"
#include "formula/symbolic.hpp"
#include "operators/offsets.hpp"
#include "operators/parallel.hpp"
#include "physics/evaluate.hpp"
#include "physics/traits.hpp"

namespace farfold::detail {
namespace {

Space space_of(const Kernel& kernel, int order, bool of_targets) {
  const KernelShape& shape = KernelAccess::shape(kernel);
  Space space{order, of_targets ? shape.targets : shape.sources, {}, shape.is_complex};
  if (const std::optional<int> odd = odd_axes(kernel.traits())) {
    for (int c = 0; c < space.components; ++c) {
      space.parity[c] = of_targets ? shape.target_parity[c] ^ *odd : shape.source_parity[c];
    }
  }
  return space;
}

/// Copies an order's count of values as two pieces of a fixed size, which may overlap. A loop is
/// much slower.
template <int piece = std::bit_floor<unsigned>(max_order), class Real>
void copy_run(const Real* from, int count, Real* to) {
  if constexpr (piece > min_order) {
    if (count < piece) return copy_run<piece / 2>(from, count, to);
  }
  std::memcpy(to, from, piece * sizeof(Real));
  std::memcpy(to + count - piece, from + count - piece, piece * sizeof(Real));
}

}  // namespace

KernelAssembler::KernelAssembler(const Kernel& kernel, int order, double width, bool transposed)
    : Assembler(space_of(kernel, order, false), space_of(kernel, order, true), transposed),
      kernel_(&kernel),
      width_(transposed ? -width : width) {
  const std::vector<double> roots = chebyshev_nodes(order);
  for (const double source : roots) {
    for (const double target : roots) {
      const double gap = (target - source) / 2;
      const auto place = std::ranges::find(gaps_, gap) - gaps_.begin();
      if (place == std::ssize(gaps_)) gaps_.push_back(gap);
      gap_index_.push_back(static_cast<int>(place));
    }
  }
}

// A kink may lie where only the corners of the farthest cells reach.
bool KernelAssembler::is_smooth() const {
  const auto& formula = KernelAccess::shape(*kernel_).formula;
  return formula == nullptr || !has_branch(formula->plain());
}

Matrix KernelAssembler::sample(const Offset& offset, int slab) const {
  const auto gaps = static_cast<int>(gaps_.size());
  const int plane = gaps * gaps;
  Matrix r(3, plane);
  for (int j = 0; j < gaps; ++j) {
    for (int k = 0; k < gaps; ++k) {
      r[1][j * gaps + k] = (gaps_[j] - offset.y) * width_;
      r[2][j * gaps + k] = (gaps_[k] - offset.z) * width_;
    }
  }
  Matrix samples(order(), source().components * target().components * plane);
  for (int i = 0; i < order(); ++i) {
    std::fill_n(r[0], plane, (gaps_[gap_index_[i * order() + slab]] - offset.x) * width_);
    KernelAccess::evaluate(*kernel_, r[0], r[1], r[2], plane, samples[i]);
  }
  return samples;
}

void KernelAssembler::tabulate(bool mirrors_apply) {
  constexpr int most_order = 5;
  constexpr int most_entries = 4;
  const int entries = source().components * target().components;
  if (order() > most_order || entries > most_entries) return;
  const std::vector<OffsetClass> offsets = offset_classes(mirrors_apply);
  table_.resize(offset_count);
  parallel_for(static_cast<int>(offsets.size()), [&](int index) {
    const Offset d = offsets[index].offset;
    Matrix r(3, static_cast<int>(gaps_.size() * gaps_.size() * gaps_.size()));
    for (int i = 0; const double x : gaps_) {
      for (const double y : gaps_) {
        for (const double z : gaps_) {
          r[0][i] = (x - d.x) * width_;
          r[1][i] = (y - d.y) * width_;
          r[2][i++] = (z - d.z) * width_;
        }
      }
    }
    Matrix& values = table_[offset_index(d)] = Matrix(entries, r.columns());
    KernelAccess::evaluate(*kernel_, r[0], r[1], r[2], r.columns(), values[0]);
  });
}

void KernelAssembler::look_up(const std::array<int, 3>& node, std::span<const Site> sites,
                              double* values) const {
  const auto gaps = static_cast<int>(gaps_.size());
  const int p = order();
  for (std::size_t i = 0; i < sites.size(); ++i) {
    const MatrixView table = table_[offset_index(sites[i].offset)];
    const auto along = [&](int axis) {
      const int* const row = &gap_index_[std::size_t{1} * sites[i].node[axis] * p];
      return std::array{row[node[axis]], row[p - 1 - node[axis]]};
    };
    const auto [x, y, z] = std::array{along(0), along(1), along(2)};
    for (int entry = 0; entry < table.rows; ++entry) {
      for (int image = 0; image < 8; ++image) {
        values[(image * table.rows + entry) * sites.size() + i] =
            table[entry][(x[image >> 2] * gaps + y[image >> 1 & 1]) * gaps + z[image & 1]];
      }
    }
  }
}

void KernelAssembler::sample_orbit(int position, std::span<const Site> sites,
                                   double* values) const {
  const auto count = static_cast<int>(sites.size());
  const std::array node = target().digits_at(target().mirror_images(position)[0]);
  if (!table_.empty()) return look_up(node, sites, values);
  Matrix r(6, count);  // [axis][mirrored]
  for (int row = 0; row < 6; ++row) {
    const int axis = row / 2;
    const int own = row % 2 == 0 ? node[axis] : order() - 1 - node[axis];
    std::array<double, max_order> gaps{};
    for (int i = 0; i < order(); ++i) gaps[i] = gaps_[gap_index_[i * order() + own]];
    const auto cells = std::array{&Offset::x, &Offset::y, &Offset::z}[axis];
    for (int i = 0; i < count; ++i) {
      r[row][i] = (gaps[sites[i].node[axis]] - sites[i].offset.*cells) * width_;
    }
  }
  const std::ptrdiff_t size = std::ssize(sites) * source().components * target().components;
  for (int image = 0; image < 8; ++image) {
    KernelAccess::evaluate(*kernel_, r[image >> 2], r[2 + (image >> 1 & 1)], r[4 + (image & 1)],
                           count, values + image * size);
  }
}

/// Spreads one entry of the kernel, for the source nodes (i, j, k) of one i.
template <class Real>
void KernelAssembler::spread_plane(const double* plane, Real* lines, Real* first,
                                   std::ptrdiff_t stride) const {
  const auto gaps = std::ssize(gaps_);
  const int p = order();
  const int pairs = p * p;
  // lines[y gap][source k][target k]: spread along z first, so that the rest is copying runs.
  for (std::ptrdiff_t gap = 0; gap < gaps; ++gap) {
    const double* line = plane + gap * gaps;
    for (int pair = 0; pair < pairs; ++pair) {
      lines[gap * pairs + pair] = static_cast<Real>(line[gap_index_[pair]]);
    }
  }
  for (int node = 0; node < pairs; ++node) {
    const int* along_y = &gap_index_[node - node % p];
    const Real* along_z = &lines[node % p * p];
    Real* row = first + node * stride;
    for (int j = 0; j < p; ++j, row += p) {
      copy_run(along_z + std::ptrdiff_t{along_y[j]} * pairs, p, row);
    }
  }
}

template <class Real>
void KernelAssembler::spread_as(const Matrix& samples, Slab<Real> to) const {
  const int sources = source().components;
  const int targets = target().components;
  std::vector<Real> lines(gaps_.size() * slab_nodes());
  for (int s = 0; s < sources; ++s) {
    for (int i = 0; i < order(); ++i) {
      Real* const rows = to.first + (s * order() + i) * slab_nodes() * to.row_stride;
      for (int t = 0; t < targets; ++t) {
        spread_plane(samples[i] + entry(t, s) * gaps_.size() * gaps_.size(), lines.data(),
                     rows + t * to.component_stride, to.row_stride);
      }
    }
  }
}

void KernelAssembler::spread(const Matrix& samples, AnySlab to) const {
  std::visit([&](auto slab) { spread_as(samples, slab); }, to);
}

double unit_of(double peak) { return std::isnormal(peak) ? std::ldexp(1.0, std::ilogb(peak)) : 0; }

}  // namespace farfold::detail
