#include "fmm/pairs/softening.hpp"

#include <algorithm>
#include <bit>
#include <cfloat>
#include <cmath>
#include <cstring>

#include "core/arithmetic.hpp"
#include "core/fail.hpp"
#include "core/interrupt.hpp"
#include "farfold/p2p/pairs.hpp"
#include "fmm/pairs/portable/search.hpp"
#include "fmm/pairs/spline.hpp"
#include "fmm/sums/jet.hpp"

namespace farfold::detail::FARFOLD_BACKEND {
namespace {

constexpr const char* the_softening = "the softening";

/// For 32 targets a row, counts the boxes of 1,024 sources that lie about within their own radii.
struct CountWithin {
  static constexpr int lanes = block_points;

  BlockView sources;
  PointArray targets;
  const std::int32_t* order;
  const double* inverse_radii;
  std::int32_t* counts;

  FARFOLD_STAGE void operator()(std::int64_t row, int lane, int /*width*/) const {
    const auto place = [&](int k) {
      return order[std::min(row * lanes + lane + k, targets.size - 1)];
    };
    double radii[held];
    std::int32_t found[held] = {};
    for (int k = 0; k < held; ++k) radii[k] = 1 / inverse_radii[place(k)];
    NeighbourSearch search(sources, lane);
    const auto target = [&](int k) { return targets[place(k)]; };
    search.each_image(~0U, target, radii, [&](const Point&, const Point&) {
      for (std::int32_t box = search.next_box(1); box >= 0; box = search.next_box(1)) {
        const Bounds bounds = search.bounds(1, box);
        for (int k = 0; k < held; ++k) found[k] += search.holds_middle(k, bounds) ? 1 : 0;
      }
    });
    for (int k = 0; k < held; ++k) counts[place(k)] = found[k];
  }
};

/// A row is one slice for 32 targets. With two `derivatives` it serves every job, and with fewer
/// those that take all pairs of charges as they are.
template <class Real, int derivatives>
struct SoftenPairs : SoftenedJob {
  static constexpr int lanes = block_points;
  static constexpr bool is_general = derivatives == 2;
  static constexpr int least_blocks = is_general || sizeof(Real) == sizeof(double) ? 0 : 4;
  using Sums = Jet<derivatives, Real>;

  int slices;
  Real* partial;  ///< [slice][i][value]
  std::int64_t first_row = 0;

  struct Target {
    std::int32_t place;
    Real inverse_radius, slope;
  };

  FARFOLD_STAGE void operator()(std::int64_t row, int lane, int /*width*/) const {
    const auto group = static_cast<std::int32_t>(first_row + row) / slices;
    const auto slice = static_cast<std::int32_t>(first_row + row) % slices;
    const std::int32_t first = group * lanes + lane;
    Target own[held];
    double radii[held];
    Sums sums[held] = {};
    NeighbourSearch search(sources, lane, {slice, slices});
    const std::uint32_t active = search.vote([&](int, int k) {
      const std::int32_t i = std::min(first + k, count - 1);
      const std::int32_t place = places != nullptr ? places[i] : i;
      const double core = cores != nullptr ? cores[is_sample ? i : place] : 0;
      const double inverse =
          target_inverse_radii != nullptr ? target_inverse_radii[place] : HUGE_VAL;
      own[k] = {place, narrowed(inverse), core != 0 ? core_slope<Real>(core) : INFINITY};
      radii[k] = std::fmax(1 / inverse, core);
      return first + k < count && (skips == nullptr || !skips[place]);
    });
    const auto target = [&](int k) { return targets[own[k].place]; };
    search.each_image(active, target, radii, [&](const Point& counts, const Point& shift) {
      if (is_general && lever.share_of(counts) == 0) return;
      const bool moved = counts[0] != 0 || counts[1] != 0 || counts[2] != 0;
      search.each_pair([&](int k, std::int32_t source) {
        if (own_targets && !moved && source == own[k].place) return;
        // A GPU converts slowly.
        if (sizeof(Real) == sizeof(float) && !is_general && targets.is_float && !moved) {
          const float* const x = static_cast<const float*>(targets.first) + 3LL * own[k].place;
          const float* const y = static_cast<const float*>(sources.points.first) + 3LL * source;
          return add(own[k], source, std::array{x[0] - y[0], x[1] - y[1], x[2] - y[2]}, 1, sums[k]);
        }
        Point gap = target(k);
        for (int axis = 0; axis < 3; ++axis) {
          gap[axis] = (gap[axis] - sources.points.coordinate(source, axis)) - shift[axis];
        }
        const double weight = is_general ? weight_of(own[k].place, source, counts, shift, gap) : 1;
        if (weight != 0) add(own[k], source, gap, static_cast<Real>(weight), sums[k]);
      });
    });
    const int outputs = is_general ? shape.outputs() : Sums::size;
    for (int k = 0; k < held && first + k < count; ++k) {
      const std::int64_t item = is_sample ? first + k : own[k].place;
      Real* const to = slices == 1 ? static_cast<Real*>(fields) + item * shape.nrhs * outputs
                                   : partial + (std::int64_t{slice} * count + first + k) * outputs;
      FARFOLD_UNROLL
      for (int i = 0; i < Sums::size; ++i) {
        if (i < outputs) to[i] = sums[k].values[i] + (slices == 1 ? to[i] : 0);
      }
    }
  }

 private:
  /// Only a radius of 0 gives infinity.
  FARFOLD_STAGE static Real narrowed(double inverse) {
    if (sizeof(Real) == sizeof(float) && inverse > FLT_MAX && inverse <= DBL_MAX) return FLT_MAX;
    return static_cast<Real>(inverse);
  }

  [[nodiscard]] FARFOLD_STAGE double along(const Point& vector) const {
    return lever.axis == 0 ? vector[0] : lever.axis == 1 ? vector[1] : vector[2];
  }

  [[nodiscard]] FARFOLD_STAGE double weight_of(std::int32_t target, std::int32_t source,
                                               const Point& counts, const Point& shift,
                                               const Point& gap) const {
    if (nearest_only || taken != PairKind::all) {
      const Point further = sources.lattice.to_nearest(gap);
      const bool is_nearest = dot(further, further) == 0;
      if (nearest_only && !is_nearest) return 0;
      if (taken != PairKind::all &&
          taken != (is_nearest ? kind_of(target, source, dot(gap, gap)) : PairKind::far))
        return 0;
    }
    return exclusions.scale(target, source, counts) *
           (lever.axis < 0 ? 1 : lever.share_of(counts) * along(lever.whole ? gap : shift));
  }

  /// Lengths are in units of the pair's radius, or of its distance where it only fades.
  template <class Gap>
  FARFOLD_STAGE void add(const Target& target, std::int32_t source, const Gap& gap, Real weight,
                         Sums& sums) const {
    using N = Number<Real>;
    const Real r[3] = {static_cast<Real>(gap[0]), static_cast<Real>(gap[1]),
                       static_cast<Real>(gap[2])};
    const Real share = core_share(N::of(square_of(r)), N::of(target.slope)).raw;
    Real unit = target.inverse_radius;
    if (source_inverse_radii != nullptr)
      unit = std::min(unit, narrowed(source_inverse_radii[source]));
    Real v[3] = {unit * r[0], unit * r[1], unit * r[2]};
    Real square = square_of(v);
    if (!(square < 1)) {
      if (share == 1 || (gap[0] == 0 && gap[1] == 0 && gap[2] == 0)) return;
      unit = rsqrt(N::of(square_of(r))).raw;
      for (int axis = 0; axis < 3; ++axis) v[axis] = unit * r[axis];
      square = 1;
    }
    Real b[is_general ? 4 : derivatives + 1];
    softened_less_plain(square, share, b);
    const int values = is_general ? shape.inputs() : 1;
    const Real* const in =
        static_cast<const Real*>(inputs) + std::int64_t{source} * (shape.nrhs * values);
    Sums term{};
    term.add(in[0], Sums::radial(b, v));
    if constexpr (is_general) {
      if (shape.dipoles) {
        const Real dipole[3] = {unit * in[1], unit * in[2], unit * in[3]};
        term.add(dipole, v, Sums::radial(b + 1, v));
      }
    }
    weight *= unit;
    FARFOLD_UNROLL
    for (int i = 0; i < Sums::size; ++i) {
      sums.values[i] += weight * (i == 0  ? term.values[i]
                                  : i < 4 ? unit * term.values[i]
                                          : unit * (unit * term.values[i]));
    }
  }
};

/// A row is one value of a target.
template <class Real>
struct AddSlices {
  static constexpr int lanes = 32;

  const Real* partial;
  int slices, outputs, stride;
  std::int64_t length;
  const std::int32_t* places;
  Real* fields;

  FARFOLD_STAGE void operator()(std::int64_t row, int lane, int width) const {
    double sum = 0;
    for (int slice = lane; slice < slices; slice += width) sum += partial[slice * length + row];
    sum = row_sum(sum);
    const std::int64_t item = places != nullptr ? places[row / outputs] : row / outputs;
    if (lane == 0) fields[item * stride + row % outputs] += static_cast<Real>(sum);
  }
};

template <class Real, int derivatives>
void soften_pairs(const Device& device, const SoftenedJob& job, double pairs, void* partial,
                  Stream stream) {
  // About a tenth of a second on a GPU, which so many rows fill.
  constexpr double pairs_a_piece = 2e10;
  constexpr double least_rows = 8192;
  const int slices = softening_slices(device, job.count, job.sources.points.size);
  SoftenPairs<Real, derivatives> step{job, slices, static_cast<Real*>(partial)};
  const std::int64_t rows = std::int64_t{ceil_div(job.count, block_points)} * slices;
  const double share = device.is_cuda() ? pairs_a_piece / std::max(pairs, pairs_a_piece) : 1;
  const auto piece =
      static_cast<std::int64_t>(std::max(share * static_cast<double>(rows), least_rows));
  for (; step.first_row < rows; step.first_row += piece) {
    if (step.first_row != 0 && !is_capturing(device, stream)) {
      synchronize(device, stream);
      check_interrupt();
    }
    for_each_group(std::min(piece, rows - step.first_row), step, stream);
  }
  if (slices == 1) return;
  const int outputs = job.shape.outputs();
  const std::int64_t length = std::int64_t{job.count} * outputs;
  for_each_group(
      length,
      AddSlices<Real>{step.partial, slices, outputs, job.shape.nrhs * outputs, length,
                      job.is_sample ? nullptr : job.places, static_cast<Real*>(job.fields)},
      stream);
}

template <class Real>
auto routine_for(const SoftenedJob& job) {
  const bool weighs = job.exclusions.keys != nullptr || job.taken != PairKind::all ||
                      job.nearest_only || job.lever.axis >= 0;
  if (weighs || job.shape.dipoles || job.shape.derivatives == 2) return soften_pairs<Real, 2>;
  return job.shape.derivatives == 1 ? soften_pairs<Real, 1> : soften_pairs<Real, 0>;
}

}  // namespace

void read_radii(Workspace& workspace, RealArray given, bool single, double limit, Radii& to) {
  double* const values = to.values.data();
  // The bits of doubles that are not negative order as they do.
  const auto [bad, least, most] =
      minima<3>(workspace, std::ssize(to.values), [=] FARFOLD_WORKER(std::int64_t i) -> Counts<3> {
        const double radius = given[single ? 0 : i];
        const double size = values[i] = std::fabs(radius);
        std::int64_t bits = 0;
        std::memcpy(&bits, &size, sizeof bits);
        return {radius >= 0 && radius <= limit ? no_index : i, bits, -bits};
      });
  to.least = std::bit_cast<double>(least);
  to.most = std::bit_cast<double>(-most);
  if (bad == no_index) return;
  const double radius = given.read(workspace, bad);
  if (std::isfinite(radius) && radius > limit) {
    fail(ErrorCode::unsupported, "softening[", bad, "] is ", radius,
         ", but in this periodic box the limit is ", limit);
  }
  fail(std::isfinite(radius) ? ErrorCode::invalid_argument : ErrorCode::not_finite, "softening[",
       bad, "] is ", radius, ", but a radius must be finite and not negative");
}

void invert_radii(Workspace& workspace, const double* radii, const PointTree& tree, double* to) {
  const std::int32_t* const order = tree.order.data();
  for_each(workspace, tree.points.size,
           [=] FARFOLD_WORKER(std::int64_t i) { to[i] = 1 / radii[order[i]]; });
}

void prepare_side(Workspace& workspace, const PointTree& targets, const double* inverse_radii,
                  CoreLimit limit, SoftenedSide& side) {
  const Device& device = workspace.device();
  const std::int64_t size = targets.points.size;
  side.cores = Buffer<double>(device, size, the_softening);
  double* const cores = side.cores.data();
  const Leaf* const leaves = targets.leaves.data();
  constexpr int lanes = block_points / held;
  for_each(workspace, std::ssize(targets.leaves) * lanes, [=] FARFOLD_WORKER(std::int64_t call) {
    const Leaf& leaf = leaves[call / lanes];
    const double core = limit(leaf);
    for (auto i = call % lanes; i < leaf.points; i += lanes) cores[leaf.first_point + i] = core;
  });
  const HeapView heaps = targets.near.heaps.view();
  for_each(workspace, targets.copies(), [=] FARFOLD_WORKER(std::int64_t i) {
    const auto copy = static_cast<std::int32_t>(heaps.copies.begin + i);
    cores[copy] = cores[heaps.original(copy)];
  });
  if (inverse_radii == nullptr) return;

  const Workspace::Frame frame(workspace);
  auto* const counts = workspace.take<std::int32_t>(size, the_softening);
  for_each_group(
      ceil_div(size, block_points),
      CountWithin{side.sources.view, targets.points, side.target_order, inverse_radii, counts},
      workspace.stream());
  using Sums = PrefixSums<2, 1024>;
  auto* const totals = workspace.take_result<Counts<2>>();
  const Sums sums = scan<Sums>(
      workspace, size,
      [=] FARFOLD_WORKER(std::int64_t i) -> Sums::Values {
        if (counts[i] < 2) return {};
        return {1, std::min(counts[i], 1 << 20)};
      },
      [=] FARFOLD_WORKER(const Sums& all, int kind) { return all.wide_before(size, kind); },
      totals);
  workspace.wait();
  if ((*totals)[0] == 0) return;
  side.wide_pairs = static_cast<double>((*totals)[1]) * block_points * block_points;
  side.wide = Buffer<std::int32_t>(device, (*totals)[0], the_softening);
  side.is_wide = Buffer<bool>(device, size, the_softening);
  std::int32_t* const wide = side.wide.data();
  bool* const is_wide = side.is_wide.data();
  for_each(workspace, size, [=] FARFOLD_WORKER(std::int64_t i) {
    is_wide[i] = sums.before(i + 1) != sums.before(i);
    if (is_wide[i]) wide[sums.before(i)] = static_cast<std::int32_t>(i);
  });
}

void add_softened(const Device& device, const SoftenedJob& job, double pairs, void* partial,
                  Stream stream) {
  if (job.count == 0) return;
  (job.in_double ? routine_for<double>(job) : routine_for<float>(job))(device, job, pairs, partial,
                                                                       stream);
}

}  // namespace farfold::detail::FARFOLD_BACKEND
