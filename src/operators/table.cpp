#include "operators/table.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <sstream>
#include <string>

#include "core/fail.hpp"
#include "core/memory.hpp"
#include "operators/offsets.hpp"
#include "operators/parallel.hpp"

namespace farfold::detail {
namespace {

constexpr int table_slots = 8 * slot_count;
constexpr std::array axes = {4, 2, 1};

std::string slot_name(int index) {
  return "octant " + std::to_string(index / slot_count) + ", slot " +
         std::to_string(index % slot_count) + " (counted from 0)";
}

std::string offset_name(const Offset& d) {
  std::ostringstream name;
  name << "(" << d.x << ", " << d.y << ", " << d.z << ")";
  return name.str();
}

template <class T>
void check_array(ArrayView<const T> array, const char* name, std::int64_t size, const char* shape) {
  if (array.size() != size) {
    fail(ErrorCode::invalid_argument, name, " has ", array.size(), " entries, but ", shape, " are ",
         size);
  }
  if (array.data() == nullptr || array.stride() != 0) {
    fail(ErrorCode::invalid_argument, name, " is null, or has a stride");
  }
  require_on(Device::cpu(), array.data(), name);
}

/// [offset]: the slots of all octants that lie at it.
std::vector<std::vector<int>> group_slots(ArrayView<const Offset> offsets) {
  const bool given = offsets.size() != 0;
  if (given) check_array(offsets, "offsets", table_slots, "8 octants of 216 slots");
  std::vector<std::vector<int>> groups(offset_count);
  for (int i = 0; i < table_slots; ++i) {
    const Offset d = given ? offsets.data()[i] : slot_offset(i / slot_count, i % slot_count);
    if (!within(d.x, 3) || !within(d.y, 3) || !within(d.z, 3)) {
      fail(ErrorCode::invalid_argument, "offsets has ", offset_name(d), " at ", slot_name(i),
           ", but no component may exceed 3 in size");
    }
    if (const int index = offset_index(d); index >= 0) groups[index].push_back(i);
  }
  for (int index = 0; index < offset_count; ++index) {
    if (!groups[index].empty()) continue;
    fail(ErrorCode::invalid_argument, "offsets has no slot at ", offset_name(offset_at(index)));
  }
  return groups;
}

template <class Real>
void require_finite(const Real* matrix, std::int64_t entries, int slot) {
  const Real* bad =
      std::find_if(matrix, matrix + entries, [](Real v) { return !std::isfinite(v); });
  if (bad != matrix + entries) {
    fail(ErrorCode::not_finite, "matrices has ", *bad, " at ", slot_name(slot));
  }
}

/// The norm of `difference(i)` over `unit`, for i below `count`.
template <class Difference>
double norm_of(std::int64_t count, double unit, Difference difference) {
  double sum = 0;
  for (std::int64_t i = 0; i < count; ++i) {
    const double value = difference(i) / unit;
    sum += value * value;
  }
  return std::sqrt(sum);
}

std::vector<double> checked_factors(ArrayView<const double> factors) {
  if (factors.size() < 1 || factors.size() > max_level + 1 || factors.data() == nullptr) {
    fail(ErrorCode::invalid_argument, "factors has ",
         factors.data() == nullptr ? 0 : factors.size(),
         " entries, but must have one a level, from 1 to ", max_level + 1);
  }
  require_on(Device::cpu(), factors.data(), "factors");
  for (int level = 0; level < factors.size(); ++level) {
    if (std::isfinite(factors.data()[level])) continue;
    fail(ErrorCode::not_finite, "factors has ", factors.data()[level], " for level ", level);
  }
  return {factors.data(), factors.data() + factors.size()};
}

class TableAssembler final : public Assembler {
 public:
  TableAssembler(std::span<const Matrix> matrices, const Space& source, const Space& target,
                 bool transposed)
      : Assembler(source, target, transposed), matrices_(matrices) {}

  [[nodiscard]] Matrix sample(const Offset& offset, int slab) const override {
    const MatrixView matrix = matrices_[offset_index(mirrored(offset, is_transposed() ? 7 : 0))];
    return is_transposed() ? transposed(matrix.row_range(slab * slab_nodes(), slab_nodes()))
                           : copied(matrix.column_range(slab * slab_nodes(), slab_nodes()));
  }

  void spread(const Matrix& samples, AnySlab to) const override {
    std::visit([&](auto slab) { copy_rows(samples, slab.first, slab.row_stride); }, to);
  }

  void sample_orbit(int position, std::span<const Site> sites, double* values) const override {
    const std::array<int, 8> targets = target().mirror_images(position);
    for (std::size_t i = 0; i < sites.size(); ++i) {
      const auto& [offset, node] = sites[i];
      const Matrix& matrix = matrices_[offset_index(mirrored(offset, is_transposed() ? 7 : 0))];
      const int own = (node[0] * order() + node[1]) * order() + node[2];
      for (int image = 0; image < 8; ++image) {
        values[image * sites.size() + i] =
            is_transposed() ? matrix[targets[image]][own] : matrix[own][targets[image]];
      }
    }
  }

  [[nodiscard]] bool is_smooth() const override { return false; }

 private:
  std::span<const Matrix> matrices_;
};

}  // namespace

template <class Real>
Table::Table(ArrayView<const Real> matrices, ArrayView<const Offset> offsets,
             ArrayView<const double> level_factors, OperatorOptions options)
    : factors(checked_factors(level_factors)), space_{options.order}, matrices_(offset_count) {
  const int nodes = space_.nodes();
  const std::int64_t entries = std::int64_t{nodes} * nodes;
  const std::string shape = "8 octants of 216 operators of order " + std::to_string(options.order);
  check_array(matrices, "matrices", table_slots * entries, shape.c_str());
  const std::vector<std::vector<int>> groups = group_slots(offsets);
  require_capacity(Device::cpu(), static_cast<double>(offset_count * entries * sizeof(double)),
                   "the caller's operators");
  const auto given = [&](int slot) { return matrices.data() + slot * entries; };

  std::vector<double> sizes(offset_count);
  parallel_for(offset_count, [&](int index) {
    for (const int slot : groups[index]) require_finite(given(slot), entries, slot);
    matrices_[index] = Matrix(nodes, nodes);
    std::copy_n(given(groups[index][0]), entries, matrices_[index][0]);
    sizes[index] = largest_magnitude(matrices_[index].values());
  });
  if (const double unit = unit_of(largest_magnitude(sizes)); unit != 0) unit_ = unit;
  parallel_for(offset_count, [&](int index) {
    sizes[index] = norm_of(entries, unit_, [&](std::int64_t i) { return matrices_[index][0][i]; });
  });
  // What is taken as equal must not show in the result, beyond the table's own rounding.
  slack_ = std::max<double>(options.tolerance / 100, 4 * std::numeric_limits<Real>::epsilon()) *
           largest_magnitude(sizes);

  parallel_for(offset_count, [&](int index) {
    const double* const kept = matrices_[index][0];
    for (const int slot : groups[index]) {
      const Real* const other = given(slot);
      const double gap =
          norm_of(entries, unit_, [&](std::int64_t i) { return other[i] - kept[i]; });
      if (gap <= slack_) continue;
      fail(ErrorCode::invalid_argument, "matrices differs between ", slot_name(groups[index][0]),
           " and ", slot_name(slot), ", though both lie at offset ", offset_name(offset_at(index)));
    }
  });

  find_symmetry();
  const std::vector<int> places = space_.places();
  if (std::ranges::is_sorted(places)) return;
  parallel_for(offset_count, [&](int index) {
    const Real* const own = given(groups[index][0]);
    double* entry = matrices_[index][0];
    for (const std::int64_t source : places) {
      for (const int target : places) *entry++ = own[source * nodes + target];
    }
  });
}

template Table::Table(ArrayView<const float>, ArrayView<const Offset>, ArrayView<const double>,
                      OperatorOptions);
template Table::Table(ArrayView<const double>, ArrayView<const Offset>, ArrayView<const double>,
                      OperatorOptions);

/// Whether mirroring the offsets along `axis` and both nodes in `digit` negates every operator, or
/// keeps it.
std::optional<bool> Table::is_odd(int axis, int digit) const {
  const int stride = space_.stride(digit);
  const int nodes = space_.nodes();
  std::vector<int> images(nodes);
  for (int node = 0; node < nodes; ++node) {
    images[node] = node + (space_.order - 1 - 2 * (node / stride % space_.order)) * stride;
  }
  for (const int sign : {1, -1}) {
    const auto holds = [&](int index) {
      const MatrixView own = matrices_[index];
      const MatrixView image = matrices_[offset_index(mirrored(offset_at(index), axis))];
      double gap = 0;
      for (int m = 0; m < nodes; ++m) {
        gap = std::hypot(gap, norm_of(nodes, unit_, [&](std::int64_t l) {
                           return own[m][l] - sign * image[images[m]][images[l]];
                         }));
      }
      return gap <= slack_;
    };
    int index = 0;
    while (index < offset_count && holds(index)) ++index;
    if (index == offset_count) return sign < 0;
  }
  return std::nullopt;
}

/// Tries each way in which the digits of the caller's nodes can run along the axes.
void Table::find_symmetry() {
  std::array<std::optional<bool>, 9> odd;  // [axis][digit]
  parallel_for(9, [&](int i) { odd[i] = is_odd(axes[i / 3], axes[i % 3]); });
  std::array places = {0, 1, 2};
  for (bool more = true; more && !odd_axes; more = std::ranges::next_permutation(places).found) {
    const auto [x, y, z] = std::array{odd[places[0]], odd[3 + places[1]], odd[6 + places[2]]};
    if (!x || !y || !z) continue;
    odd_axes = (*x ? 4 : 0) | (*y ? 2 : 0) | (*z ? 1 : 0);
    space_.digits = {axes[places[0]], axes[places[1]], axes[places[2]]};
  }
}

std::unique_ptr<Assembler> Table::assembler(bool transposed) const {
  Space target = space_;
  target.parity[0] = static_cast<std::uint8_t>(odd_axes.value_or(0));
  return std::make_unique<TableAssembler>(matrices_, space_, target, transposed);
}

}  // namespace farfold::detail
