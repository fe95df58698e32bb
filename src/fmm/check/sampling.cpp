// Targets are drawn in several ways at once, and each counts with the inverse of its chance under
// all of them. So the estimate has the right mean, and is steady if any one way suits the error.

#include "fmm/check/sampling.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/arithmetic.hpp"
#include "core/fail.hpp"
#include "fmm/arrays/scratch.hpp"
#include "fmm/arrays/virial_sum.hpp"
#include "fmm/check/sampling_steps.hpp"
#include "fmm/pairs/corrections.hpp"
#include "fmm/virial/steps.hpp"
#include "point_values.hpp"
#include "tree/inputs.hpp"

namespace farfold::detail {
namespace {

constexpr const char* what = "the check";

/// About as many blocks as there are targets in each.
std::int64_t block_size_for(std::int64_t points) {
  return static_cast<std::int64_t>(std::sqrt(static_cast<double>(points))) + 1;
}

/// From sources spread along the curve, to the nearest target, back, and there again.
std::vector<std::int32_t> find_nearest_targets(Workspace& workspace, const Call& call) {
  const Workspace::Frame frame(workspace);
  FindNearest step{.points = call.from().points,
                   .others = call.to().points,
                   .seeds = {},
                   .lattice = call.lattice,
                   .root_width = call.geometry.rules.root.width(),
                   .block_size = 0,
                   .keys = nullptr};
  for (int i = 0; i < most_certain; ++i) {
    step.seeds[i] = static_cast<std::int32_t>((step.points.size - 1) * i / (most_certain - 1));
  }
  for (int pass = 0; pass < 3; ++pass) {
    std::swap(step.points, step.others);
    step.block_size = 8 * block_size_for(step.points.size);
    std::vector<unsigned long long> keys(most_certain *
                                         ceil_div(step.points.size, step.block_size));
    step.keys = workspace.take<unsigned long long>(std::ssize(keys), what);
    for_each_row(call.device, std::ssize(keys), step, call.stream);
    copy_bytes(call.device, keys.data(), step.keys, keys.size() * sizeof keys[0], call.stream);
    for (std::size_t row = 0; row < keys.size(); ++row) {
      unsigned long long& best = keys[row % most_certain];
      best = std::max(best, keys[row]);
      step.seeds[row % most_certain] = static_cast<std::int32_t>(best & 0x7fffffffU);
    }
  }
  std::vector<std::int32_t> places(std::begin(step.seeds), std::end(step.seeds));
  std::ranges::sort(places);
  places.erase(std::ranges::unique(places).begin(), places.end());
  return places;
}

Allotment allot(const WeighedTargets& all, int count, bool even,
                std::span<const std::int32_t> nearest) {
  Allotment allotment;
  if (const std::int64_t size = all.targets.points.size; size <= count) {
    allotment.certain = static_cast<int>(size);
    std::iota(std::begin(allotment.places), std::end(allotment.places), 0);
    return allotment;
  }
  if (even) return {.even = count};
  allotment.certain = static_cast<int>(nearest.size());
  std::ranges::copy(nearest, allotment.places);
  allotment.weighted[by_far_part] = all.has(by_far_part) ? 3 * count / 16 : 0;
  allotment.even = 5 * count / 16 - allotment.weighted[by_far_part];
  allotment.weighted[by_faces] = 5 * count / 16;
  allotment.weighted[by_sparsity] = count / 8;
  for (int left = count / 4, field = 0; left > 0; field = (field + 1) % field_count) {
    if (!all.has(by_potential + field)) continue;
    ++allotment.weighted[by_potential + field];
    --left;
  }
  return allotment;
}

/// `records` are as in `Picks`.
std::vector<double> factors_of(const Allotment& allotment, std::int64_t targets,
                               const double* totals, const double* records, int record_size) {
  const auto is_usable = [&](int weighting) { return std::isnormal(totals[weighting]); };
  std::vector<double> factors(allotment.certain, 1);
  for (int way = -1; way < weighting_count; ++way) {
    for (int i = 0; i < (way < 0 ? allotment.even : allotment.weighted[way]); ++i) {
      const double* const record = records + factors.size() * record_size;
      double draws = allotment.even / static_cast<double>(targets);
      for (int weighting = 0; weighting < weighting_count; ++weighting) {
        if (!is_usable(weighting)) continue;
        draws +=
            allotment.weighted[weighting] * std::pow(record[1 + weighting] / totals[weighting], 2);
      }
      const bool certain =
          std::count(allotment.places, allotment.places + allotment.certain, record[0]) != 0;
      factors.push_back(certain || (way >= 0 && !is_usable(way)) ? 0 : 1 / std::sqrt(draws));
    }
  }
  return factors;
}

template <int outputs>
void pull_back_each(const PointMap& map, std::vector<double>& fields) {
  for (auto first = fields.begin(); map.is_set && first != fields.end(); first += outputs) {
    double field[outputs];
    std::copy_n(first, outputs, field);
    pull_back(map, field);
    std::ranges::copy(field, first);
  }
}

}  // namespace

DirectProblem problem_of(const Call& call, const Point* targets, std::int64_t count,
                         const std::int32_t* places) {
  DirectProblem problem{call.from().points, call.sources,  targets,           count,
                        call.shape(),       call.values(), call.exclude_self, places};
  problem.is_dense = &call.from() == &call.to() && problem.sources.size > 1000;
  const double width = call.geometry.rules.root.width();
  // Without targets it's only for a cost, which a bound serves.
  if (!call.lattice.is_set() || targets == nullptr)
    problem.reach = Reach{{width, width, width}, {}};
  return problem;
}

int Sampler::most_picks(std::int64_t targets, int count) {
  return static_cast<int>(std::min<std::int64_t>(targets, count)) + most_certain;
}

std::size_t Sampler::bytes(int picks, int values) {
  return sizeof(double) * picks * (Picks::first_value + 3 * values + 4);
}

void Sampler::reserve(const Device& device, std::int64_t targets) {
  forget();
  detail::reserve(block_norms_, device, weighting_count * block_size_for(targets), what);
}

Sample Sampler::draw(Workspace& workspace, const Summation& summation, const Call& call, int count,
                     int round, double accuracy, bool rough) {
  const std::int64_t targets = call.to().points.size;
  const std::int64_t block_size = block_size_for(targets);
  const std::int64_t blocks = ceil_div(targets, block_size);
  if (!prepared_) {
    reserve(workspace.device(), targets);
    nearest_.clear();
    if (call.near_lists.detached != 0 && !even_) nearest_ = find_nearest_targets(workspace, call);
    prepared_ = true;
  }
  const WeighedTargets all{call.to().leaf_points(call.near_lists),
                           call.geometry.rules.root.width(),
                           call.fields,
                           call.to().points_in_cells(),
                           blocks,
                           block_size,
                           ceil_div(std::ssize(call.to().leaves), blocks),
                           block_norms_.data()};
  const Allotment allotment = allot(all, count, even_, nearest_);
  const int drawn = targets <= count ? 0 : count;
  const int size = allotment.certain + drawn;
  const int values = call.values();
  const int record_size = Picks::first_value + values;
  // One array, so that one wait brings all to the host: totals, records, exact sums and any virial.
  const std::int64_t first_virial = weighting_count + std::int64_t{size} * (record_size + values);
  const VirialSum* const virial = call.virial_sum;
  std::vector<double> found(first_virial + (virial != nullptr ? ReadVirial::size(size) : 0));
  const std::int64_t first_exact = weighting_count + std::int64_t{size} * record_size;
  const std::size_t found_bytes = found.size() * sizeof(double);
  const bool is_read_back = found_bytes <= Readback::result_bytes / 2;
  auto* const on_device = is_read_back ? workspace.take_result<double>(std::ssize(found))
                                       : workspace.take<double>(std::ssize(found), what);
  const Picks picks{all,
                    values,
                    size,
                    workspace.take<std::int32_t>(size, what),
                    workspace.take<std::int32_t>(size, what),
                    workspace.take<Point>(size, what),
                    on_device,
                    on_device + weighting_count};
  Sample sample;
  sample.problem = problem_of(call, picks.points, size, picks.places);
  DirectProblem problem = sample.problem;
  problem.rough = rough;
  // Half of Ewald's sum needs no targets, and runs while they are drawn.
  if (call.lattice.is_set()) problem.drawing = &call.side_stream;
  const Stream stream =
      problem.drawing != nullptr ? problem.drawing->fork(call.stream) : call.stream;
  try {
    if (round == 0) {
      for_each_row(call.device, (by_potential + call.fields.derivatives()) * blocks,
                   WeighBlocks{all}, stream);
    }
    for_each_row(call.device, size + weighting_count, DrawTargets{picks, allotment, round}, stream);
    if (drawn != 0 && !even_) {
      for_each_row(call.device, blocks, Locate{picks, size - drawn / 4}, stream);
    }
    if (virial != nullptr) {
      const ReadVirial step{virial->moments(), virial->total(), picks.places,
                            on_device + first_virial};
      for_each_row(call.device, size, step, stream);
    }
    const Corrections* const corrections = call.geometry.corrections.get();
    if (corrections != nullptr) corrections->set_cores(workspace, call.direction, problem, stream);
    sample.problem.cores = problem.cores;
    summation.run(workspace, problem, accuracy, on_device + first_exact);
    if (corrections != nullptr) {
      corrections->add_exactly(workspace, call.near, problem, {call.direction},
                               on_device + first_exact);
    }
  } catch (...) {
    problem.await_targets(call.stream);
    throw;
  }
  if (is_read_back) workspace.wait();
  copy_bytes(is_read_back ? Device::cpu() : call.device, found.data(), on_device, found_bytes,
             call.stream);

  const double* const records = found.data() + weighting_count;
  sample.factors = factors_of(allotment, targets, found.data(), records, record_size);
  std::copy_n(found.begin() + by_potential, field_count, sample.norms.begin());
  sample.computed.reserve(static_cast<std::size_t>(size) * values);
  for (std::ptrdiff_t pick = 0; pick < size; ++pick) {
    const double* const computed = records + pick * record_size + Picks::first_value;
    sample.computed.insert(sample.computed.end(), computed, computed + values);
    if (drawn == 0 || !std::isnormal(found[by_far_part])) continue;
    const double far_part = records[pick * record_size + 1 + by_far_part] / found[by_far_part];
    sample.dominance = std::max(sample.dominance, far_part * far_part);
  }
  sample.exact.assign(found.begin() + first_exact, found.begin() + first_virial);
  sample.virial.assign(found.begin() + first_virial, found.end());
  if (call.fields.derivatives() == 1)
    pull_back_each<field_values(1)>(call.fields.map, sample.exact);
  if (call.fields.derivatives() == 2)
    pull_back_each<field_values(2)>(call.fields.map, sample.exact);
  return sample;
}

ErrorEstimate estimate_error(const Call& call, const Summation& summation, std::int64_t samples) {
  if (samples < 1) {
    fail(ErrorCode::invalid_argument, "samples is ", samples, ", but must be at least 1");
  }
  const std::int64_t targets = call.to().points.size;
  Sampler sampler(true);
  Workspace workspace(call.device, call.stream, 0);
  const auto bring = [&](ValueArray& array, std::int64_t points) {
    if (array.first == nullptr) return;
    const void* copy =
        stage(workspace, array.first, array.bytes(points), "the copies of host arrays");
    array.first = const_cast<void*>(copy);  // NOLINT(*-const-cast): it's only read
  };
  std::array<double, field_count> errors{}, norms{};
  for (std::int64_t rhs = 0; rhs < call.nrhs; ++rhs) {
    const Workspace::Frame frame(workspace);
    Call one = call.part(rhs);
    bring(one.sources.charges, call.from().points.size);
    bring(one.sources.dipoles, call.from().points.size);
    for (ValueArray& array : one.fields.arrays) bring(array, targets);
    const Sample sample =
        sampler.draw(workspace, summation, one, static_cast<int>(std::min(samples, targets)), 0, 0);
    const auto exact = [&](std::size_t i) { return sample.exact[i]; };
    const auto error = [&](std::size_t i) { return sample.computed[i] - sample.exact[i]; };
    for (int field = 0; field < field_count; ++field) {
      if (one.fields.arrays[field].first == nullptr) continue;
      errors[field] = std::hypot(errors[field], sample.norm_of(field, error));
      norms[field] = std::hypot(norms[field], sample.norm_of(field, exact));
    }
  }
  const auto relative = [&](int field) {
    return errors[field] == 0 ? 0 : errors[field] / norms[field];
  };
  return {relative(0), relative(1), relative(2)};
}

}  // namespace farfold::detail
