#include "fmm/batch/shared_sums.hpp"

#include <algorithm>
#include <cfloat>
#include <memory>

#include "core/arithmetic.hpp"
#include "core/interrupt.hpp"
#include "core/nvtx_range.hpp"
#include "fmm/batch/shared_ewald.hpp"
#include "fmm/batch/steps.hpp"
#include "fmm/check/direct.hpp"
#include "fmm/geometry/periodic_box.hpp"
#include "fmm/sums/method.hpp"
#include "lattice/sums.hpp"
#include "operators/parallel.hpp"
#include "physics/evaluate.hpp"
#include "stages.hpp"

namespace farfold::detail {
namespace {

constexpr const char* what = "the batch's small systems";
/// One warp goes through all sources of a system, or all their images.
constexpr std::int64_t most_ewald_sources = 1 << 13;
constexpr double most_images = 1 << 17;
/// Of all systems in one pass.
constexpr std::int64_t images_a_pass = 1 << 22;
/// The images of few pairs may cost so much before a far field would be ready sooner.
constexpr double most_few_pairs_cost = 1e9;

/// Calls `body(i)` for each of many short tasks, on all threads.
template <class Body>
void for_each_system(std::size_t count, const Body& body) {
  constexpr std::size_t a_task = 32;
  parallel_for(static_cast<int>(ceil_div(count, a_task)), [&](int task) {
    for (std::size_t i = task * a_task; i < std::min((task + 1) * a_task, count); ++i) body(i);
  });
}

class SharedSums : BatchProblem {
 public:
  SharedSums(Workspace& workspace, const BatchProblem& problem)
      : BatchProblem(problem), workspace_(workspace) {}

  std::vector<System> run(std::span<const System> systems) {
    choose(systems);
    wrap();
    plan();
    for (std::int64_t rhs = 0; rhs < arrays.nrhs; ++rhs) {
      const ProgressPart part(rhs, 1, arrays.nrhs);
      sum(arrays.rhs(rhs));
    }
    std::vector<char> failed(small_.size());
    copy_bytes(device_, failed.data(), view_.failed, failed.size(), workspace_.stream());
    workspace_.wait();
    for (std::size_t i = 0; i < small_.size(); ++i) {
      if (failed[i] != 0 || methods_[i].index() == 0) others_.push_back(small_[i]);
    }
    std::ranges::sort(others_, {}, &System::id);
    return std::move(others_);
  }

 private:
  [[nodiscard]] bool is_cheap(const System& system, double cost) const {
    const double pairs = static_cast<double>(system.sources.size) * system.targets.size;
    return (pairs <= few_pairs && cost <= most_few_pairs_cost) ||
           cost <= cheap_steps * step_cost(device_, pair_cost_, system.sources.size,
                                           system.targets.size, options.tolerance);
  }

  /// Keeps those that would be small in open space, and whose box has sums.
  void choose(std::span<const System> systems) {
    const bool is_stokeslet = KernelAccess::shape(kernel.base).family == Family::stokeslet;
    small_room_ = {host, systems.size(), what};
    small_ = {small_room_.data(), systems.size()};
    std::vector<char> is_small(systems.size());
    for_each_system(systems.size(), [&](std::size_t i) {
      const System& system = systems[i];
      try {
        std::construct_at(&small_[i], SmallSystem{system, Lattice(period_of(system))});
        check_period(small_[i].lattice, neutralises(system), kernel);
      } catch (const Error&) {
        return;  // alone it fails in its turn
      }
      const Lattice& lattice = small_[i].lattice;
      const bool has_sums =
          !lattice.is_set() || !is_stokeslet || lattice.periods() == 3 || is_derivative;
      is_small[i] =
          has_sums && is_cheap(system, pair_cost_ * system.sources.size * system.targets.size) ? 1
                                                                                               : 0;
    });
    std::size_t kept = 0;
    for (std::size_t i = 0; i < systems.size(); ++i) {
      if (is_small[i] == 0)
        others_.push_back(systems[i]);
      else if (kept++ != i)
        small_[kept - 1] = small_[i];
    }
    small_ = small_.first(kept);
  }

  void wrap() {
    const auto count = static_cast<std::int32_t>(small_.size());
    const PointArray from = place_points(workspace_, sources, kernel.map, "sources");
    const PointArray to =
        targets ? place_points(workspace_, *targets, kernel.map, "targets") : from;
    auto* const wrapped = workspace_.take<Point>(from.size, what);
    view_ = {stage(workspace_, small_, what),
             count,
             from,
             to,
             wrapped,
             targets ? workspace_.take<Point>(to.size, what) : wrapped,
             workspace_.take<FractionBounds>(count, what),
             workspace_.take<bool>(count, what)};
    const bool must_be_neutral =
        needs_neutral_charges(kernel.base) && !options.neutralise && !is_derivative;
    for_each_row(
        device_, count,
        WrapSystems{view_, must_be_neutral ? arrays.sources.charges : ValueArray{}, arrays.nrhs},
        workspace_.stream());
    if (std::ranges::none_of(small_, &Lattice::is_set, &SmallSystem::lattice)) return;
    for_each_row(device_, to.size, FailSystems<MayHaveCopy>{view_, {}}, workspace_.stream());
  }

  void plan() {
    std::vector<FractionBounds> bounds(small_.size());
    const auto has_open_axis = [](const SmallSystem& system) {
      return system.lattice.periods() % 3 != 0;
    };
    if (std::ranges::any_of(small_, has_open_axis)) {
      copy_bytes(device_, bounds.data(), view_.bounds, std::span(bounds).size_bytes(),
                 workspace_.stream());
    }
    methods_.resize(small_.size());
    if (std::ranges::any_of(small_, &Lattice::is_set, &SmallSystem::lattice)) {
      ewald_room_ = {host, small_.size(), what};
    }
    for_each_system(small_.size(), [&](std::size_t i) {
      methods_[i] = method_for(static_cast<std::int32_t>(i), bounds[i]);
    });
    std::size_t kept = 0;
    for (std::size_t i = 0; i < small_.size(); ++i) {
      if (const auto* block = std::get_if<ImageBlock>(&methods_[i])) blocks_.push_back(*block);
      if (const auto* split = std::get_if<ByEwald>(&methods_[i])) {
        orders_ = split->orders;
        if (kept++ != i) ewald_room_.data()[kept - 1] = ewald_room_.data()[i];
      }
    }
    ewald_ = {ewald_room_.data(), kept};
  }

  struct ByEwald {
    int orders;  ///< as in `EwaldLayout`
  };
  /// Nothing, if it runs alone.
  using Way = std::variant<std::monostate, ByEwald, ImageBlock>;

  [[nodiscard]] Way method_for(std::int32_t index, const FractionBounds& bounds) {
    const SmallSystem& system = small_[index];
    const Lattice& lattice = system.lattice;
    if (!lattice.is_set()) return by_images(index, {});

    Reach reach{};
    for (int axis = 0; axis < 3; ++axis) {
      reach.spread[axis] =
          lattice.repeats[axis] ? lattice.height(axis) : bounds.high[axis] - bounds.low[axis];
    }
    reach.overhang = reach.spread;
    DirectProblem problem{{view_.sources + system.sources.first, false, system.sources.size},
                          {},
                          view_.targets + system.targets.first,
                          system.targets.size,
                          shape_,
                          values_};
    problem.reach = reach;
    if (has_virial_) problem.shape.derivatives = std::max(shape_.derivatives, 1);
    const Survey survey(lattice, problem);
    if (survey.is_long()) return {};
    const SumMethod method =
        summation.method(problem, survey, sure_accuracy(arrays.is_float(), options.tolerance));
    if (!is_cheap(system, method.cost())) return {};
    if (const auto* images = std::get_if<ImageSum::Plan>(&method)) {
      Point sides{};
      for (int layer = 0; layer < survey.layers().periods; ++layer)
        sides[survey.layers().axes[layer]] = std::floor(images->margins[layer]) + 1;
      return by_images(index, sides);
    }
    if (system.sources.size > most_ewald_sources) return {};
    const EwaldLayout& layout = std::get<EwaldSum::Plan>(method).layouts.front();
    std::construct_at(
        ewald_room_.data() + index,
        EwaldSystem{static_cast<const System&>(system),
                    EwaldSum::short_range(problem, survey.layers(), layout), layout.spectrum});
    return ByEwald{layout.orders};
  }

  [[nodiscard]] Way by_images(std::int32_t index, const Point& sides) const {
    double images = small_[index].sources.size;
    for (const double side : sides) images *= 2 * side + 1;
    if (has_virial_ || !(images <= most_images)) return {};
    const auto whole = [&](int axis) { return static_cast<std::int32_t>(sides[axis]); };
    return ImageBlock{index, 0, {whole(0), whole(1), whole(2)}};
  }

  void sum(const CallArrays& one) {
    const Workspace::Frame frame(workspace_);
    const Stream stream = workspace_.stream();
    const std::int64_t count = view_.given_targets.size;
    const bool has_fields = one.fields.arrays[shape_.derivatives].first != nullptr;
    const SharedArrays shared{
        one.sources, shape_, values_,
        has_fields ? workspace_.take_filled<double>(count * values_, 0, what) : nullptr,
        has_virial_ ? workspace_.take_filled<double>(9 * std::ssize(periods), 0, what) : nullptr};
    run_shared_ewald(workspace_, summation.ewald(), orders_, ewald_, shared);
    for (std::span<ImageBlock> blocks = blocks_; !blocks.empty();) sum_images(blocks, shared);
    if (has_virial_) {
      const ValueArray entries(Strided<void>::dense(one.virial.first, {9}, 1), one.virial.is_float);
      run_stage(device_,
                ScatterFields<double>{std::ssize(periods), 1, shared.virials, {9, {entries}}},
                stream);
    }
    if (!has_fields) return;
    run_stage(device_, ScatterFields<double>{count, 1, shared.fields, one.fields}, stream);
    if (!checks) return;
    for_each_row(device_, count,
                 FailSystems<IsNotFinite>{
                     view_, {shared.fields, values_, one.is_float() ? FLT_MAX : DBL_MAX}},
                 stream);
  }

  /// One job of the near field, for some of the blocks from the front. Waits.
  void sum_images(std::span<ImageBlock>& blocks, const SharedArrays& shared) {
    check_interrupt();
    const Workspace::Frame frame(workspace_);
    // Smaller groups keep more of a GPU busy.
    const int group_size = view_.given_targets.size < 500'000 ? 32 : max_group_targets;
    std::vector<SourceRun> runs;
    std::vector<TargetGroup> groups;
    std::int32_t images = 0;
    for (double cost = 0;
         runs.size() < blocks.size() && images < images_a_pass && cost < long_work;) {
      ImageBlock& block = blocks[runs.size()];
      const auto [id, from, to] = static_cast<const System&>(small_[block.system]);
      const std::int32_t count = from.size * (2 * block.sides[0] + 1) * (2 * block.sides[1] + 1) *
                                 (2 * block.sides[2] + 1);
      for (std::int32_t first = to.first; first < to.first + to.size; first += group_size) {
        groups.push_back({first, std::min(group_size, to.first + to.size - first),
                          static_cast<std::int32_t>(runs.size()), 1, first});
      }
      block.first = std::exchange(images, images + count);
      runs.push_back({block.first, images});
      cost += pair_cost_ * count * to.size;
    }
    const int inputs = shared.inputs.components * shape_.inputs();
    const PlaceImages place{
        view_,
        stage(workspace_, blocks.first(runs.size()), what),
        static_cast<std::int32_t>(runs.size()),
        shared.inputs,
        inputs,
        workspace_.take<Point>(images, what),
        workspace_.take<double>(std::int64_t{images} * inputs, what),
        options.exclude_self ? workspace_.take<std::int32_t>(sources.size, what) : nullptr};
    for_each_row(device_, images, place, workspace_.stream());
    near.run({Precision::full, shape_, place.places, place.packed, view_.targets,
              stage(workspace_, std::span(runs), what), stage(workspace_, std::span(groups), what),
              static_cast<std::int32_t>(groups.size()), shared.fields, options.exclude_self,
              place.own_sources},
             workspace_.stream());
    workspace_.wait();
    blocks = blocks.subspan(runs.size());
  }

  Workspace& workspace_;
  const Device& device_ = workspace_.device();
  DirectShape shape_ = arrays.shape(transposed);
  int values_ = arrays.fields.components * shape_.outputs();
  bool has_virial_ = arrays.virial.first != nullptr;
  double pair_cost_ = near.pair_cost(shape_);
  Buffer<SmallSystem> small_room_;
  std::span<SmallSystem> small_;
  std::vector<System> others_;
  SmallSystems view_{};
  std::vector<Way> methods_;  ///< [small system]
  Buffer<EwaldSystem> ewald_room_;
  std::span<EwaldSystem> ewald_;
  int orders_ = 0;
  std::vector<ImageBlock> blocks_;
};

}  // namespace

std::vector<System> sum_small_systems(Workspace& workspace, const BatchProblem& problem,
                                      std::span<const System> systems) {
  const NvtxRange range("fmm: small systems");
  const ProgressPhase phase("small systems");
  const Workspace::Frame frame(workspace);
  problem.near.require(problem.arrays.shape(problem.transposed), Precision::full);
  return SharedSums(workspace, problem).run(systems);
}

}  // namespace farfold::detail
