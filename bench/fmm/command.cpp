#include "fmm/command.hpp"

#include <omp.h>

#include <cmath>
#include <functional>

#include "fmm/check.hpp"
#include "fmm/output.hpp"
#include "machine/counting_allocator.hpp"
#include "physics.hpp"

namespace farfold::bench {

FmmOptions options_of(const FmmCommand& command) {
  FmmOptions options{.tolerance = command.common.tolerance,
                     .derivatives = command.derivatives,
                     .reduced_precision = command.common.reduced_precision,
                     .period = command.period,
                     .right_hand_sides = command.nrhs};
  if (command.order > 0) options.order = command.order;
  if (command.rank > 0) options.rank = command.rank;
  if (command.leaf_size > 0) options.leaf_size = command.leaf_size;
  return options;
}

namespace {

/// The median of each stage, over calls of `apply` of their own: timing them makes it wait.
StageSeconds time_stages(Machine& machine, const std::function<void(StageSeconds*)>& apply) {
  std::vector<StageSeconds> runs;
  time_repeatedly(machine, [&] { apply(&runs.emplace_back()); });
  StageSeconds medians;
  for (const Stage& stage : every_stage) {
    std::vector<double> times(runs.size());
    std::ranges::transform(runs, times.begin(), stage.seconds);
    medians.*stage.seconds = median(std::move(times));
  }
  return medians;
}

template <class Real, class Coordinate>
double energy(Machine& machine, std::span<const Coordinate> charges, std::span<Real> potential) {
  constexpr std::size_t chunk = std::size_t{1} << 20;
  std::vector<Real> values(std::min(chunk, charges.size()));
  double sum = 0;
  for (std::size_t first = 0; first < charges.size(); first += chunk) {
    const std::size_t count = std::min(chunk, charges.size() - first);
    machine.copy_to_host(values.data(), &potential[first], count * sizeof(Real));
    for (std::size_t i = 0; i < count; ++i) sum += double{charges[first + i]} * values[i];
  }
  return sum / 2;
}

template <class Real, class Coordinate>
Mirrored<Real> charges_in(Machine& machine, const FmmProblem<Coordinate>& problem) {
  if constexpr (std::same_as<Real, Coordinate>) {
    return problem.charges;
  } else {
    return {machine, narrow_charges(problem.charges.host.span())};
  }
}

template <class Real, class Coordinate>
FmmResult measure(const FmmCommand& command, Progress& progress, std::ostream& err) {
  const Kernel kernel = make_kernel(command.common.kernel);
  const Device device = make_device(command.common.device);
  const auto machine = make_machine(device);
  const Stream stream = machine->stream();
  const auto counter = std::make_shared<CountingAllocator>(*machine);
  FmmResult result;
  result.site = {device.is_cuda() ? "cuda" : "cpu", machine->name(), omp_get_max_threads()};

  // Before the points, so that bad options are refused at once.
  std::optional<Fmm<Real>> made;
  result.setup_seconds = wall_seconds(
      [&] { made.emplace(make_device(result.site.device, counter), kernel, options_of(command)); });
  Fmm<Real>& fmm = made.value();
  require_ewald_sums(command);

  const auto problem = load_problem<Coordinate>(command, *machine, progress, err);
  const Mirrored<Real> charges = charges_in<Real>(*machine, problem);
  result.sources = problem.sources.host.size();
  result.targets = problem.targets.host.size();
  const FieldShape shape{command.nrhs, target_reals(kernel), command.gradient};
  const Fields<Real> fields(*machine, result.targets, shape);
  const auto set_points = [&] {
    if (command.targets) {
      fmm.set_points(problem.sources.device, problem.targets.device, stream);
    } else {
      fmm.set_points(problem.sources.device, stream);
    }
  };
  const auto apply = [&](const Fields<Real>& to, FmmApplyOptions options = {}) {
    fmm.apply({.charges = charges.device}, to.outputs(), stream, options);
  };

  progress.stage("building the tree and the operators");
  result.setup_seconds += wall_seconds(set_points);
  progress.stage("checking and refining the plan");
  result.first_seconds = machine->time([&] { apply(fields); });
  progress.stage("timing set_points");
  result.tree_seconds = time_repeatedly(*machine, set_points).seconds;
  progress.stage("timing apply");
  machine->time([&] { apply(fields); });  // the warm-up
  result.levels.assign(fmm.levels().begin(), fmm.levels().end());
  result.stages = time_stages(*machine, [&](StageSeconds* seconds) {
    apply(fields, {.seconds = seconds, .check = false});
  });
  result.unchecked_seconds =
      time_repeatedly(*machine, [&] { apply(fields, {.check = false}); }).seconds;
  const Timing timing = time_repeatedly(*machine, [&] { apply(fields); });
  result.seconds = timing.seconds;
  result.repeats = timing.repeats;

  progress.stage("checking against direct sums");
  const DirectSums<Coordinate> direct{
      problem, device, kernel, *machine, shape, command.period, command.common.tolerance};
  result.error = direct.check(problem.targets, fields, command.samples);
  if (!command.targets && source_reals(kernel) == shape.reals) {
    const auto first_rhs = problem.charges.host.span().first(result.sources * shape.reals);
    result.energy = energy(*machine, first_rhs, fields.potential.span());
  }
  if (command.output) write_npy(*command.output, *machine, fields);

  if (command.target_fraction > 0) {
    progress.stage("timing set_targets");
    const std::int64_t count = std::max<std::int64_t>(
        std::llround(command.target_fraction * static_cast<double>(result.targets)), 1);
    const Sample subset(*machine, problem.targets, count);
    const Fields<Real> few(*machine, count, shape);
    const auto step = [&] {
      fmm.set_targets(subset.positions.device, stream);
      apply(few);
    };
    machine->time(step);
    result.subset = {count, time_repeatedly(*machine, step).seconds,
                     direct.check(subset.positions, few, command.samples)};
  }
  result.peak_bytes = counter->peak_bytes();
  if (command.direct) {
    progress.stage("timing the direct sum");
    result.direct = direct.time(result.site.threads);
  }
  return result;
}

/// Points from a file stay in double, so that a run in float keeps their detail.
FmmResult measure(const FmmCommand& command, Progress& progress, std::ostream& err) {
  if (command.common.precision == "f64") return measure<double, double>(command, progress, err);
  if (command.points.file || command.targets) return measure<float, double>(command, progress, err);
  return measure<float, float>(command, progress, err);
}

}  // namespace

bool run_fmm(const FmmCommand& command, std::ostream& out, std::ostream& err) {
  if (command.common.threads > 0) omp_set_num_threads(command.common.threads);
  if (command.output) require_writable(*command.output);
  Progress progress(err);
  return report(command, measure(command, progress, err), progress, out, err);
}

bool report(const FmmCommand& command, const FmmResult& result, Progress& progress,
            std::ostream& out, std::ostream& err) {
  const CommonOptions& common = command.common;
  progress.print(out, common.json ? json_line(command, result) : table(command, result));

  bool accurate = true;
  const auto judge = [&](const std::string& what, double error, double allowed) {
    if (error <= allowed) return;
    progress.print(err, describe_miss(what, error, common.tolerance));
    accurate = false;
  };
  const auto judge_both = [&](const std::string& where, const Errors& errors) {
    judge("the potential" + where, errors.relative.potential, errors.allowed.potential);
    judge("the gradient" + where, errors.relative.gradient, errors.allowed.gradient);
  };
  judge_both("", result.error);
  if (result.subset) judge_both(" after set_targets", result.subset->error);
  return accurate;
}

}  // namespace farfold::bench
