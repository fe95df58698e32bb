#include "fmm/geometry/close_pairs.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/interrupt.hpp"

namespace farfold::detail {
namespace {

std::vector<Point> points_on_host(const PointTree& tree, Stream stream) {
  std::vector<Point> sorted(tree.points.size);
  copy_bytes(tree.order.device(), sorted.data(), tree.points.first, tree.points.bytes(), stream);
  std::vector<Point> points(sorted.size());
  for (std::size_t place = 0; const std::int32_t index : tree.order.to_host(stream)) {
    points[index] = sorted[place++];
  }
  return points;
}

/// Bins of a unit cell, so thick that close pairs are in adjacent ones.
class Bins {
 public:
  using Bin = std::array<std::int64_t, 3>;

  Bins(const UnitCell& cell, double radius) : cell_(cell) {
    for (int axis = 0; axis < 3; ++axis) {
      counts_[axis] =
          static_cast<std::int64_t>(std::clamp(cell.heights[axis] / (1.01 * radius), 1.0, 0x1p36));
    }
  }

  [[nodiscard]] Bin of(const Point& x) const {
    Bin bin{};
    for (int axis = 0; axis < 3; ++axis) {
      const double along = cell_.fraction(x, axis) * static_cast<double>(counts_[axis]);
      bin[axis] = std::clamp<std::int64_t>(static_cast<std::int64_t>(along), 0, counts_[axis] - 1);
    }
    return bin;
  }

  /// Each once, and the bin itself too.
  [[nodiscard]] std::vector<Bin> around(const Bin& bin) const {
    std::vector<Bin> all = {bin};
    for (int axis = 0; axis < 3; ++axis) {
      for (std::size_t i = 0, before = all.size(); i < before; ++i) {
        for (int step = 1; step < std::min<std::int64_t>(counts_[axis], 3); ++step) {
          Bin other = all[i];
          other[axis] = (other[axis] + (step == 1 ? 1 : counts_[axis] - 1)) % counts_[axis];
          all.push_back(other);
        }
      }
    }
    return all;
  }

 private:
  const UnitCell& cell_;
  Bin counts_{};
};

}  // namespace

ClosePairs::ClosePairs(const Geometry& geometry, Direction direction, bool exclude_self,
                       Stream stream)
    : receivers(points_on_host(geometry.to(direction), stream)), offsets(1) {
  const UnitCell& cell = *geometry.cell;  // NOLINT(bugprone-unchecked-optional-access): not tiled
  const std::vector<Point> points = points_on_host(geometry.from(direction), stream);
  const Bins bins(cell, geometry.near_radius);
  using Entry = std::pair<Bins::Bin, std::int32_t>;
  std::vector<Entry> sorted;
  sorted.reserve(points.size());
  for (const Point& x : points) sorted.emplace_back(bins.of(x), sorted.size());
  std::ranges::sort(sorted);
  for (std::int64_t receiver = 0; receiver < std::ssize(receivers); ++receiver) {
    if (receiver % 1024 == 1023) check_interrupt();
    const Point& x = receivers[receiver];
    for (const Bins::Bin& bin : bins.around(bins.of(x))) {
      for (const auto& [its, sender] : std::ranges::equal_range(sorted, bin, {}, &Entry::first)) {
        const Point& y = points[sender];
        const Point image = cell.lattice.shifted(
            y, cell.lattice.to_nearest({y[0] - x[0], y[1] - x[1], y[2] - x[2]}));
        const double distance = std::hypot(image[0] - x[0], image[1] - x[1], image[2] - x[2]);
        if (distance > geometry.close_radius() || (exclude_self && sender == receiver)) continue;
        senders.push_back(sender);
        images.push_back(image);
      }
    }
    offsets.push_back(std::ssize(senders));
  }
}

}  // namespace farfold::detail
