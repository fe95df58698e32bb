#include "distributed/fmm/shares.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "fmm/arrays/scramble.hpp"
#include "tree/morton.hpp"

namespace farfold::detail {
namespace {

constexpr const char* what = "the shares of the points";

/// A stretch then errs by about one part in its root.
constexpr double samples_a_rank = 4096;
constexpr double least_stride = 8;
/// The work of a source that is no target, where a target has 1.
constexpr double source_work = 0.2;

struct CurveSample {
  std::int64_t x, y, z;
  double work;

  [[nodiscard]] Cell key() const { return {max_level, x, y, z}; }
};

}  // namespace

Cell CurveCuts::key_of(const PointSite& site) const {
  const Point x = space_.place(site.x);
  const auto along = [&](int axis) {
    constexpr std::int64_t middle = std::int64_t{1} << (max_level - 1);
    return middle + static_cast<std::int64_t>(std::floor(x[axis] / space_.half_width * middle));
  };
  return {max_level, along(0), along(1), along(2)};
}

CurveCuts::CurveCuts(Ranks& ranks, SharedSpace& space, const Sites& sources, const Sites* targets)
    : space_(space) {
  const std::array sets = {&sources, targets};
  Region all;
  std::array<double, 1> count{};
  for (const Sites* sites : sets) {
    if (sites == nullptr) continue;
    count[0] += static_cast<double>(sites->size());
    for (const PointSite& site : *sites) {
      const Point x = space.place(site.x);
      all.include({x, x});
    }
  }
  std::array least = {all.low[0], all.low[1], all.low[2], -all.high[0], -all.high[1], -all.high[2]};
  ranks.minimum(least);
  ranks.sum(count);
  if (count[0] == 0) return;
  space.extent = -std::min({least[0] + least[3], least[1] + least[4], least[2] + least[5]});
  const double furthest = std::max(-std::ranges::min(least), 1e-290);
  if (furthest > 1e290)
    fail(ErrorCode::unsupported, "a coordinate is ", furthest, " in size, and the limit is 1e290");
  space.half_width = std::ldexp(2.0, std::ilogb(furthest));

  const auto stride = static_cast<std::uint64_t>(
      std::max(count[0] / (samples_a_rank * ranks.size()), least_stride));
  std::vector<CurveSample> own;
  together(ranks, [&] {
    for (const Sites* sites : sets) {
      const double work = targets != nullptr && sites == &sources ? source_work : 1;
      for (std::uint64_t first = 0; sites != nullptr && first < sites->size(); first += stride) {
        const std::uint64_t pick = first + scramble(first * ranks.size() + ranks.rank()) % stride;
        if (pick >= sites->size()) break;
        const Cell key = key_of((*sites)[pick]);
        own.push_back({key.x, key.y, key.z, work});
      }
    }
  });
  std::vector<CurveSample> samples = gather_on_all(ranks, own).first;
  together(ranks, [&] {
    std::ranges::stable_sort(samples, precedes, &CurveSample::key);
    double total = 0;
    for (const CurveSample& sample : samples) total += sample.work;
    for (double before = 0; const CurveSample& sample : samples) {
      while (std::ssize(cuts_) + 1 < ranks.size() &&
             before * ranks.size() >= total * static_cast<double>(cuts_.size() + 1)) {
        cuts_.push_back(sample.key());
      }
      before += sample.work;
    }
  });
}

OwnPoints CurveCuts::share_out(Ranks& ranks, const Sites& given, const Device& device,
                               Stream stream) const {
  std::vector<std::int32_t> slots;
  std::vector<int> counts;
  together(ranks, [&] {
    counts.resize(ranks.size());
    slots.reserve(given.size());
    for (const PointSite& site : given) {
      const auto after = std::ranges::upper_bound(cuts_, key_of(site), precedes);
      ++counts[slots.emplace_back(static_cast<std::int32_t>(after - cuts_.begin()))];
    }
  });
  OwnPoints own;
  own.route = Route::make(ranks, counts);
  Sites sites;
  together(ranks, [&] {
    sites.resize(own.route.sent_slots());
    std::ranges::fill(counts, 0);
    for (auto site = given.begin(); std::int32_t& slot : slots) {
      const int owner = slot;
      slot = static_cast<std::int32_t>(own.route.first_sent_slot(owner)) + counts[owner]++;
      sites[slot] = *site++;
    }
    own.slots_of_given = {device, slots, what, stream};
  });
  sites = own.route.carry(ranks, sites);
  together(ranks, [&] {
    slots = own.route.filled_received_slots();
    own.tree = std::make_unique<OwnTree>(space_, sites, slots);
    own.sites.reserve(slots.size());
    for (const std::int32_t slot : slots) own.sites.push_back(sites[slot]);
    own.slots_of_own = {device, slots, what, stream};
  });
  return own;
}

}  // namespace farfold::detail
