#include "m2l/measure.hpp"

#include <optional>
#include <utility>

#include "m2l/sampling.hpp"
#include "physics.hpp"

namespace farfold::bench {

Operators fresh_operators(const M2LCommand& command, double root_width) {
  return {make_kernel(command.common.kernel),
          root_width,
          {.order = command.order, .tolerance = command.common.tolerance}};
}

template <class Real>
Rig<Real>::Rig(const Setting& setting, const Problem<Real>& problem, const Oracle& oracle,
               Device device, Machine& machine)
    : setting_(setting),
      problem_(problem),
      oracle_(oracle),
      device_(std::move(device)),
      machine_(machine),
      multipoles_(std::static_pointer_cast<const Real>(
          machine.resident(problem.multipoles.get(), problem.values() * sizeof(Real)))),
      locals_(std::static_pointer_cast<Real>(
          machine.allocate(problem.cells.size() * problem.local_size * sizeof(Real)))) {}

template <class Real>
Measurement Rig<Real>::measure(Method method) {
  const std::vector<Cell> sample = sample_for(method);
  Measurement result;
  result.method = method;
  result.timed_cells = sample.empty() ? setting_.cells : std::ssize(sample);
  const Oracle oracle = oracle_.thinned(result.timed_cells);
  result.checked_cells = std::ssize(oracle.targets);

  std::optional<M2L<Real>> plan;
  std::int64_t timed_pairs = 0;
  result.setup_seconds = wall_seconds([&] {
    const Interactions lists = lists_for(sample);
    timed_pairs = lists.pair_count();
    plan.emplace(device_, fresh_operators(setting_.command, problem_.root_width), lists,
                 M2LOptions{method, setting_.command.common.reduced_precision});
  });

  apply_to_zeros(*plan, result.timed_cells);  // the warm-up, which checks and may refine the plan
  result.levels.assign(plan->levels().begin(), plan->levels().end());
  result.scratch_bytes = plan->scratch_bytes();
  if (sample.empty()) result.error = error_of_locals(oracle, true);
  const Timing timing = time_repeatedly(machine_, [&] { apply(*plan, result.timed_cells); });
  if (!sample.empty()) result.error = error_apart(oracle, *plan);

  result.repeats = timing.repeats;
  result.seconds =
      timing.seconds * static_cast<double>(setting_.pairs) / static_cast<double>(timed_pairs);
  return result;
}

template <class Real>
std::vector<Cell> Rig<Real>::sample_for(Method method) const {
  const std::int64_t affordable =
      affordable_targets(method, device_, problem_.entries(), sizeof(Real), setting_.site.threads);
  if (affordable * full_list >= setting_.pairs) return {};
  // Where lists are short, the same work covers more targets.
  const std::int64_t count = affordable * full_list * setting_.cells / setting_.pairs;
  std::vector<Cell> sample = timed_targets(problem_.cells, count);
  if (lists_for(sample).pair_count() == 0) return {};
  return sample;
}

template <class Real>
Interactions Rig<Real>::lists_for(const std::vector<Cell>& targets) const {
  const InteractionOptions options{device_, machine_.stream()};
  if (targets.empty()) return Interactions::from_cells(problem_.cells, options);
  return Interactions::from_cells(problem_.cells, targets, options);
}

template <class Real>
void Rig<Real>::apply(M2L<Real>& plan, std::int64_t targets) {
  plan.apply({multipoles_.get(), problem_.values()}, {locals_.get(), targets * problem_.local_size},
             machine_.stream());
}

template <class Real>
void Rig<Real>::apply_to_zeros(M2L<Real>& plan, std::int64_t targets) {
  machine_.zero(locals_.get(), targets * problem_.local_size * sizeof(Real));
  machine_.time([&] { apply(plan, targets); });
}

template <class Real>
double Rig<Real>::error_of_locals(const Oracle& oracle, bool all_cells) {
  const std::size_t size = problem_.local_size;
  std::vector<double> computed;
  for (std::size_t i = 0; i < oracle.targets.size(); ++i) {
    const std::size_t row = all_cells ? oracle.targets[i].cell : i;
    const auto local = machine_.to_host<Real>({locals_.get() + row * size, size});
    computed.insert(computed.end(), local.begin(), local.end());
  }
  return oracle.error(computed);
}

template <class Real>
double Rig<Real>::error_apart(const Oracle& oracle, M2L<Real>& plan) {
  std::vector<Cell> targets;
  targets.reserve(oracle.targets.size());
  for (const CheckedTarget& target : oracle.targets) targets.push_back(problem_.cells[target.cell]);
  plan.set_interactions(lists_for(targets), machine_.stream());
  apply_to_zeros(plan, std::ssize(targets));
  return error_of_locals(oracle, false);
}

template class Rig<float>;
template class Rig<double>;

}  // namespace farfold::bench
