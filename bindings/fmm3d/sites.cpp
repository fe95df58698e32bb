#include "sites.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <list>
#include <mutex>
#include <numbers>
#include <utility>

#include "farfold/evaluate.hpp"

namespace farfold::fmm3d {
namespace {

constexpr double close_share = 0x1p-51;
/// The side of a bin, in the distances at which points are close.
constexpr double bin_side = 64;
/// As many as `evaluate` keeps trees.
constexpr std::size_t recent_calls = 4;

/// A hash table of points by their bins.
class Bins {
 public:
  Bins(Points points, const Point& corner, double close)
      : points_(points),
        corner_(corner),
        close_(close),
        slots_(std::bit_ceil(2 * points.size()), -1) {}

  /// A point that was entered and is close to this one, or else this one, which it then enters.
  std::int32_t find_or_enter(std::int32_t index) {
    const Point& point = points_[index];
    // With room for the rounding of a place.
    const Bin low = bin_of(point, -2);
    const Bin high = bin_of(point, 2);
    for (std::int64_t x = low[0]; x <= high[0]; ++x) {
      for (std::int64_t y = low[1]; y <= high[1]; ++y) {
        for (std::int64_t z = low[2]; z <= high[2]; ++z) {
          if (const std::int32_t found = slot({x, y, z}, point); found >= 0) return found;
        }
      }
    }
    return slot(bin_of(point, 0), point) = index;
  }

 private:
  using Bin = std::array<std::int64_t, 3>;

  /// The bins' faces avoid the round coordinates of lattices.
  [[nodiscard]] Bin bin_of(const Point& point, double shift) const {
    Bin bin{};
    for (int axis = 0; axis < 3; ++axis) {
      const double place = (point[axis] - corner_[axis]) / close_ + shift;
      bin[axis] = static_cast<std::int64_t>(place / bin_side + std::numbers::egamma);
    }
    return bin;
  }

  /// From a bin's first slot on: the one with a close point, or the empty one.
  std::int32_t& slot(const Bin& bin, const Point& point) {
    std::uint64_t hash = 0;
    for (const std::int64_t place : bin) {
      hash = (hash ^ static_cast<std::uint64_t>(place)) * 0x9e3779b97f4a7c15U;
      hash ^= hash >> 32;
    }
    for (hash = hash * 0x9e3779b97f4a7c15U >> 30;; ++hash) {
      std::int32_t& entry = slots_[hash & (slots_.size() - 1)];
      if (entry < 0) return entry;
      double square = 0;
      for (int axis = 0; axis < 3; ++axis) {
        const double gap = (points_[entry][axis] - point[axis]) / close_;
        square += gap * gap;
      }
      if (square <= 1) return entry;
    }
  }

  Points points_;
  Point corner_;
  double close_;
  std::vector<std::int32_t> slots_;
};

}  // namespace

Sites::Sites(Points sources, Points targets) : source_count_(sources.size()) {
  given_.reserve(sources.size() + targets.size());
  for (const Points points : {sources, targets})
    given_.insert(given_.end(), points.begin(), points.end());
  if (given_.empty() || given_.size() > INT32_MAX) return;
  Point low = given_[0];
  Point high = low;
  for (const Point& point : given_) {
    for (int axis = 0; axis < 3; ++axis) {
      if (!std::isfinite(point[axis])) return;  // `evaluate` names it
      low[axis] = std::min(low[axis], point[axis]);
      high[axis] = std::max(high[axis], point[axis]);
    }
  }
  const double close =
      close_share * std::max({high[0] - low[0], high[1] - low[1], high[2] - low[2]});
  if (!std::isnormal(close)) return;
  Bins bins(given_, low, close);
  for (std::int32_t i = 0; i < std::ssize(given_); ++i) {
    const Point& site = given_[bins.find_or_enter(i)];
    if (site == given_[i]) continue;
    if (merged_.empty()) merged_ = given_;
    merged_[i] = site;
  }
}

bool Sites::are(Points sources, Points targets) const {
  const Points given = given_;
  return std::ranges::equal(sources, given.first(source_count_)) &&
         std::ranges::equal(targets, given.subspan(source_count_));
}

std::shared_ptr<const Sites> Sites::of(Points sources, Points targets, std::int64_t& calls) {
  using Entry = std::pair<std::shared_ptr<const Sites>, std::int64_t>;
  static std::mutex mutex;
  static std::list<Entry> recent;
  std::unique_lock lock(mutex);
  const auto known = std::ranges::find_if(
      recent, [&](const Entry& entry) { return entry.first->are(sources, targets); });
  if (known != recent.end()) {
    recent.splice(recent.begin(), recent, known);
    calls = ++known->second;
    return known->first;
  }
  lock.unlock();
  auto sites = std::make_shared<const Sites>(sources, targets);
  calls = 1;
  const std::size_t limit = cache_limit();
  lock.lock();
  recent.emplace_front(sites, calls);
  std::size_t bytes = 0;
  std::size_t count = 0;
  recent.remove_if([&](const Entry& entry) {
    bytes += sizeof(Point) * (entry.first->given_.size() + entry.first->merged_.size());
    return ++count > recent_calls || bytes > limit / 4;
  });
  return sites;
}

}  // namespace farfold::fmm3d
