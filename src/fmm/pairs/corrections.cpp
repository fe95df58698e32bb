#include "fmm/pairs/corrections.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <utility>

#include "core/nvtx_range.hpp"
#include "fmm/pairs/steps.hpp"
#include "fmm/sums/summation.hpp"
#include "tree/backend/dispatch.hpp"

namespace farfold::detail {
namespace {

constexpr const char* what = "the exclusions and the softening";

/// So few points may all be tight, since searching all their pairs takes no time.
constexpr std::int64_t few_points = 1024;
/// Of a period. Exact sums take cores up to this.
constexpr double most_core_share = 1.0 / 8;

double* packed_inputs(Workspace& workspace, const DirectProblem& problem) {
  const std::int64_t sources = problem.sources.size;
  auto* const packed =
      workspace.take<double>(sources * problem.inputs.components * problem.shape.inputs(), what);
  run_stage(workspace.device(), GatherSources<double>{sources, 1, problem.inputs, packed},
            workspace.stream());
  return packed;
}

}  // namespace

Corrections::Corrections(Device device, Geometry geometry, const Lattice& lattice, Given given)
    : device_(std::move(device)),
      geometry_(std::move(geometry)),
      lattice_(lattice),
      given_(std::move(given)) {
  geometry_.corrections.reset();
}

std::shared_ptr<const Corrections> Corrections::make(const Device& device, const Geometry& geometry,
                                                     const Lattice& lattice, const Given& given,
                                                     const Corrections* previous, Stream stream) {
  if (!given.exclusions && !given.radii) return nullptr;
  const NvtxRange range("fmm: corrections");
  const auto made = std::make_shared<Corrections>(device, geometry, lattice, given);
  Workspace workspace(device, stream, 0);
  if (given.exclusions) made->list(workspace, previous);
  if (given.radii && geometry.targets->points.size != 0) made->soften(workspace);
  workspace.wait();
  return made;
}

CoreLimit Corrections::core_limit() const {
  const double width = geometry_.rules.root.width();
  CoreLimit limit{geometry_.suits_float() ? 1e-17 : 1e-150,
                  std::min(exact_core(), geometry_.most_core()), true};
  const bool is_small =
      geometry_.sources->points.size <= few_points || (radii() && radii()->least >= width);
  limit.follows_leaves = !is_small || lattice_.is_set() || geometry_.has_far_pairs();
  return limit;
}

/// Within it, all pairs that need it fade wholly, as far as the box allows.
double Corrections::exact_core() const {
  const double most =
      lattice_.is_set() ? most_core_share * lattice_.shortest() : 4 * geometry_.rules.root.width();
  return given_.exclusions ? most : std::min(most, std::numbers::sqrt2 * radii()->most);
}

void Corrections::list(Workspace& workspace, const Corrections* previous) {
  const PointTree& tree = *geometry_.sources;
  if (previous != nullptr && previous->given_.exclusions == given_.exclusions &&
      previous->geometry_.sources->points.size == tree.points.size) {
    listed_.offsets = previous->listed_.offsets;
  }
  const CoreLimit limit = core_limit();
  is_tight_ = FARFOLD_FOR_DEVICE(device_, list_exclusions)(workspace, *given_.exclusions, geometry_,
                                                           lattice_, limit, listed_);
  // The softening's pass completes all pairs that fade, so its cores need no fitting.
  listed_.view.list.scales_faded = radii() != nullptr;
  if (!is_tight_ || radii()) return;
  cores_ = Buffer<double>(device_, tree.points.size, what);
  // Its memory stays until the stream is done.
  BlockTree& blocks = sides_[0].sources;
  FARFOLD_FOR_DEVICE(device_, build_blocks)(workspace, tree.points, nullptr,
                                            {geometry_.rules.root, lattice_, limit.most}, blocks);
  FARFOLD_FOR_DEVICE(device_, fit_cores)(workspace, listed_.view, tree, blocks.view, limit,
                                         cores_.data());
}

void Corrections::soften(Workspace& workspace) {
  const Buffer<double>& given = radii()->values;
  inverse_radii_ = Buffer<double>(device_, given.size(), what);
  for (std::size_t first = 0;
       const PointTree* tree : {geometry_.sources.get(), geometry_.targets.get()}) {
    if (first == given.size()) break;
    FARFOLD_FOR_DEVICE(device_, invert_radii)(workspace, given.data() + first, *tree,
                                              inverse_radii_.data() + first);
    first += tree->points.size;
  }
  const SearchSpace space{geometry_.rules.root, lattice_, std::max(radii()->most, exact_core())};
  const std::span sides(sides_, geometry_.sources == geometry_.targets ? 1 : 2);
  for (std::size_t i = 0; i < sides.size(); ++i) {
    const PointTree& from = geometry_.from(static_cast<Direction>(i));
    FARFOLD_FOR_DEVICE(device_, build_blocks)(workspace, from.points, inverse_radii_of(from), space,
                                              sides[i].sources);
  }
  for (std::size_t i = 0; i < sides.size(); ++i) {
    const PointTree& to = geometry_.to(static_cast<Direction>(i));
    sides[i].target_order = sides[sides.size() - 1 - i].sources.view.order;
    FARFOLD_FOR_DEVICE(device_, prepare_side)(workspace, to, inverse_radii_of(to), core_limit(),
                                              sides[i]);
  }
}

const double* Corrections::inverse_radii_of(const PointTree& tree) const {
  const std::int64_t first = &tree == geometry_.sources.get() ? 0 : geometry_.sources->points.size;
  return first < std::ssize(inverse_radii_) ? inverse_radii_.data() + first : nullptr;
}

const SoftenedSide& Corrections::side(Direction direction) const {
  return sides_[geometry_.sources == geometry_.targets ? 0 : static_cast<int>(direction)];
}

const double* Corrections::cores(Direction direction) const noexcept {
  return radii() ? side(direction).cores.data() : cores_.data();
}

std::int64_t Corrections::scratch_size() const {
  std::int64_t most = 0;
  for (const Direction direction : {Direction::forward, Direction::transposed}) {
    const SoftenedSide& one = side(direction);
    for (const std::int64_t count : {std::ssize(one.cores), std::ssize(one.wide)}) {
      const int slices = softening_slices(device_, count, one.sources.view.points.size);
      if (slices > 1) most = std::max(most, slices * count * field_values(2));
    }
  }
  return most;
}

SoftenedJob Corrections::softened_job(const DirectJob& job, const PairChoice& choice) const {
  const PointTree& from = geometry_.from(choice.direction);
  const PointTree& to = geometry_.to(choice.direction);
  return {.sources = side(choice.direction).sources.view,
          .targets = to.points,
          .source_inverse_radii = inverse_radii_of(from),
          .target_inverse_radii = inverse_radii_of(to),
          .own_targets = &from == &to,
          .cores = job.target_cores,
          .in_double = job.precision == Precision::full,
          .shape = job.shape,
          .inputs = job.charges,
          .fields = job.fields,
          .exclusions = listed_.view,
          .taken = choice.taken,
          .kind_of = choice.near_lists != nullptr
                         ? NearTest(geometry_, choice.direction, *choice.near_lists)
                         : NearTest(),
          .nearest_only = choice.nearest_only,
          .lever = choice.lever};
}

void Corrections::add_listed(const NearField& near, DirectJob job, std::int64_t targets,
                             const PairChoice& choice, Stream stream) const {
  if (!given_.exclusions) return;
  job.list = listed_.view.list;
  job.list.targets = static_cast<std::int32_t>(targets);
  job.list.taken = choice.taken;
  job.list.lever = choice.lever;
  near.add_listed(job, stream);
}

void Corrections::add(const NearField& near, const DirectJob& job, const PairChoice& choice,
                      void* scratch, Stream stream) const {
  const std::int64_t targets = geometry_.to(choice.direction).points.size;
  add_listed(near, job, targets, choice, stream);
  if (inverse_radii_.size() == 0) return;
  const SoftenedSide& own = side(choice.direction);
  const auto run = FARFOLD_FOR_DEVICE(device_, add_softened);
  SoftenedJob narrow = softened_job(job, choice);
  SoftenedJob wide = narrow;
  wide.count = static_cast<std::int32_t>(own.wide.size());
  wide.places = own.wide.data();
  narrow.count = wide.count == targets ? 0 : static_cast<std::int32_t>(targets);
  narrow.places = own.target_order;
  narrow.skips = own.is_wide.data();
  // What is wide as a target is so as a source.
  const double pairs = sides_[0].wide_pairs + sides_[1].wide_pairs;
  const std::int64_t bytes = narrow.in_double ? sizeof(double) : sizeof(float);
  for (int rhs = 0; rhs < job.shape.nrhs; ++rhs) {
    for (SoftenedJob* const part : {&narrow, &wide}) {
      part->inputs = static_cast<const std::byte*>(job.charges) + bytes * rhs * job.shape.inputs();
      part->fields = static_cast<std::byte*>(job.fields) + bytes * rhs * job.shape.outputs();
      run(device_, *part, pairs, scratch, stream);
    }
  }
}

void Corrections::add_seam(const NearField& near, DirectJob job, Direction direction,
                           const Scale* scale, void* scratch, VirialSum& sum, Stream stream) const {
  const bool is_float = job.precision != Precision::full;
  const std::int64_t points = geometry_.sources->points.size;
  job.shape = {.derivatives = 1, .transposed = job.shape.transposed};
  // Fading is not mutual, so each ordered pair needs the lever that its near term has.
  Lever lever;
  for (int row = 0; geometry_.cell && row < 3; ++row) {
    for (int axis = 0; axis < 3 && geometry_.cell->repeats[row]; ++axis) {
      if (lattice_.fraction(geometry_.cell->sides[row], axis) > 0.5)
        lever.ranks[axis] = 1 << 8 * (2 - row);
    }
  }
  for (int axis = 0; axis < 3 && lattice_.is_set(); ++axis) {
    lever.axis = axis;
    fill_bytes(device_, job.fields, 0,
               points * (is_float ? sizeof(Field<float>) : sizeof(Field<double>)), stream);
    add(near, job, {.direction = direction, .lever = lever}, scratch, stream);
    sum.add(points, LeveredPull{job.charges, job.fields, is_float, axis, 0.5, scale}, stream);
  }
}

void Corrections::set_cores(Workspace& workspace, Direction direction, DirectProblem& problem,
                            Stream stream) const {
  if (cores(direction) == nullptr || problem.rough) return;
  auto* const picked = workspace.take<double>(problem.target_count, what);
  const double most = CoreLimit{1e-150, 0, false}.usable(exact_core());
  for_each_row(device_, problem.target_count,
               PickCores{cores_.data(), most, problem.own_sources, picked}, stream);
  problem.cores = picked;
  problem.most_core = radii() ? most : core_limit().most;
}

void Corrections::add_exactly(Workspace& workspace, const NearField& near,
                              const DirectProblem& problem, const PairChoice& choice,
                              double* fields) const {
  const std::int64_t targets = problem.target_count;
  if (targets == 0) return;
  const Workspace::Frame frame(workspace);
  DirectJob job{};
  job.precision = Precision::full;
  job.shape = problem.shape;
  job.sources = given_.exclusions ? in_double(workspace, problem.sources) : nullptr;
  job.charges = packed_inputs(workspace, problem);
  job.targets = problem.targets;
  job.fields = fields;
  job.exclude_self = problem.exclude_self;
  job.own_sources = problem.own_sources;
  job.target_cores = problem.cores;
  add_listed(near, job, targets, choice, workspace.stream());
  if (!radii()) return;
  SoftenedJob softened = softened_job(job, choice);
  softened.count = static_cast<std::int32_t>(targets);
  softened.places = problem.own_sources;
  softened.is_sample = true;
  const int slices = softening_slices(device_, targets, problem.sources.size);
  auto* const partial =
      workspace.take<double>(slices > 1 ? slices * targets * problem.values : 0, what);
  FARFOLD_FOR_DEVICE(device_, add_softened)(
      device_, softened, static_cast<double>(targets) * static_cast<double>(problem.sources.size),
      partial, workspace.stream());
}

void Corrections::add_exact_virial(Workspace& workspace, const NearField& near,
                                   DirectProblem problem, VirialSum& sum) const {
  const std::int64_t points = problem.sources.size;
  const double* const charges = packed_inputs(workspace, problem);
  auto* const fields = workspace.take<double>(points * field_values(1), what);
  problem.values = field_values(1);
  // The energy has the mean of the kernel and its transpose.
  for (const bool transposed : {false, true}) {
    if (radii() && transposed) break;
    const double share = radii() ? 1 : 0.5;
    problem.shape = {.derivatives = 1, .transposed = transposed};
    for (int axis = 0; axis < 3; ++axis) {
      workspace.fill(fields, points * problem.values, 0);
      add_exactly(workspace, near, problem, {.lever = {axis, true}}, fields);
      sum.add(points, LeveredPull{charges, fields, false, axis, -0.5 * share}, workspace.stream());
    }
  }
}

std::vector<double> Corrections::terms(Workspace& workspace, const NearField& near,
                                       DirectProblem problem, Direction direction) const {
  // A pair and its correction must share their sign, so each draw is a whole sum.
  constexpr int draws = 8;
  const Workspace::Frame frame(workspace);
  const std::int64_t sources = problem.sources.size;
  const int values = problem.inputs.components * problem.shape.inputs();
  double* const inputs = packed_inputs(workspace, problem);
  problem.inputs = SourceValues::packed(inputs, problem.inputs.components, problem.shape.dipoles);
  std::vector<double> terms(problem.target_count * problem.values);
  std::vector<double> drawn(terms.size());
  auto* const fields = workspace.take<double>(std::ssize(terms), what);
  for (int draw = 0; draw < draws; ++draw) {
    for_each_row(device_, sources * values, FlipSigns{inputs, values, draw * sources},
                 workspace.stream());
    combine_all_pairs(workspace, near, problem, lattice_, Combination::sum, fields);
    add_exactly(workspace, near, problem, {.direction = direction, .nearest_only = true}, fields);
    copy_bytes(device_, drawn.data(), fields, drawn.size() * sizeof(double), workspace.stream());
    for (std::size_t i = 0; i < terms.size(); ++i) {
      terms[i] = std::hypot(terms[i], drawn[i] / std::sqrt(draws));
    }
  }
  return terms;
}

}  // namespace farfold::detail
