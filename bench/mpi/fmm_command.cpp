#include <sys/resource.h>

#include <algorithm>
#include <cmath>
#include <optional>
#include <ostream>
#include <vector>

#include "farfold/direct_sum.hpp"
#include "farfold/mpi.hpp"
#include "fmm/command.hpp"
#include "fmm/problem.hpp"
#include "fmm/report.hpp"
#include "input/points.hpp"
#include "machine/counting_allocator.hpp"
#include "mpi/command.hpp"
#include "mpi/world.hpp"
#include "physics.hpp"

namespace farfold::bench {
namespace {

/// A rank's run of the generated points, which come in no order.
template <class Real>
FmmProblem<Real> generate_share(const World& world, const FmmCommand& command, Machine& machine,
                                int reals) {
  const auto bound = [&](std::int64_t rank) { return command.points.count * rank / world.size; };
  const std::int64_t count = bound(world.rank + 1) - bound(world.rank);
  std::vector<std::array<Real, 3>> positions(count);
  std::vector<Real> charges(count);
  generate_points<Real>(command.points.distribution.value_or(""), positions, charges,
                        bound(world.rank), command.points.count);
  const Positions<Real> points{machine, share(std::move(positions))};
  return {points,
          {machine, share(spread_charges(std::span<const Real>(charges), reals, command.nrhs))},
          points};
}

template <class Number>
std::vector<Number> of_each_rank(const World& world, Number own) {
  std::vector<Number> all(world.size);
  MPI_Allgather(&own, sizeof own, MPI_BYTE, all.data(), sizeof own, MPI_BYTE, MPI_COMM_WORLD);
  return all;
}

/// Each rank sums its own sources at the samples of all.
template <class Real>
ErrorEstimate check(const World& world, const FmmCommand& command, const Kernel& kernel,
                    const FmmProblem<Real>& problem, const Fields<Real>& fields, Machine& machine) {
  const FieldShape shape = fields.shape;
  const std::int64_t each = std::min(command.samples, command.points.count) / world.size;
  const auto host = make_machine(Device::cpu());
  std::vector<std::array<double, 3>> points(each * world.size);
  std::vector<double> computed, exact;
  world.together([&] {
    const Sample<Real> sample(*host, problem.targets, each);
    for (auto point = points.begin() + each * world.rank;
         const std::int64_t index : sample.indices) {
      std::ranges::copy(problem.targets.host.span()[index], (point++)->begin());
      fields.append_rows(machine, index, 1, computed);
    }
  });
  MPI_Allreduce(MPI_IN_PLACE, points.data(), static_cast<int>(3 * points.size()), MPI_DOUBLE,
                MPI_SUM, MPI_COMM_WORLD);
  world.together([&] {
    const std::vector<double> charges(problem.charges.host.span().begin(),
                                      problem.charges.host.span().end());
    const Fields<double> sums(*host, std::ssize(points), shape);
    direct_sum(Device::cpu(), kernel, problem.sources.host, points, {charges}, sums.outputs());
    sums.append_rows(*host, 0, sums.targets, exact);
  });
  MPI_Allreduce(MPI_IN_PLACE, exact.data(), static_cast<int>(exact.size()), MPI_DOUBLE, MPI_SUM,
                MPI_COMM_WORLD);

  ErrorEstimate worst{};
  for (int part = 0; part < 2 * shape.nrhs; ++part) {
    double difference = 0;
    double norm = 0;
    for (std::size_t i = 0; i < computed.size(); ++i) {
      const auto column = static_cast<int>(i % shape.columns());
      if (2 * (column / shape.values()) + (column % shape.values() < shape.reals ? 0 : 1) != part)
        continue;
      const double value = exact[computed.size() * world.rank + i];
      difference += (computed[i] - value) * (computed[i] - value);
      norm += value * value;
    }
    difference = World::over_ranks(MPI_SUM, difference);
    norm = World::over_ranks(MPI_SUM, norm);
    double& error = part % 2 == 0 ? worst.potential : worst.gradient;
    if (difference != 0 && !(std::sqrt(difference / norm) <= error))
      error = std::sqrt(difference / norm);
  }
  return worst;
}

/// The median of the slowest rank's times.
template <class Work>
Timing time_together(const World& world, const Machine& machine, const Work& work) {
  const double budget = World::over_ranks(MPI_MAX, machine.budget_seconds());
  std::vector<double> times;
  for (double spent = 0; times.size() < 3 || (times.size() < 2000 && spent < budget);) {
    spent += times.emplace_back(world.time(work));
  }
  return {median(times), static_cast<int>(times.size())};
}

template <class Real>
bool run_in(const World& world, const FmmCommand& command, std::ostream& out, std::ostream& err) {
  const CommonOptions& common = command.common;
  std::ostream nowhere(nullptr);
  Progress progress(world.rank == 0 ? err : nowhere);
  Kernel kernel = Kernel::laplace();
  std::unique_ptr<Machine> machine;
  std::shared_ptr<CountingAllocator> counter;
  FmmProblem<Real> problem;
  std::unique_ptr<Fields<Real>> fields;
  FmmResult result;
  world.together([&] {
    kernel = make_kernel(common.kernel);
    const Device device = world.own_device(common);
    machine = make_machine(device);
    counter = std::make_shared<CountingAllocator>(*machine);
    result.site = {device.is_cuda() ? "cuda" : "cpu", machine->name(), omp_get_max_threads()};
    progress.stage("generating the points");
    problem = generate_share<Real>(world, command, *machine, source_reals(kernel));
    fields = std::make_unique<Fields<Real>>(
        *machine, problem.targets.host.size(),
        FieldShape{command.nrhs, target_reals(kernel), command.gradient});
  });
  result.sources = result.targets = command.points.count;

  std::unique_ptr<DistributedFmm<Real>> fmm;
  const auto set_points = [&] { fmm->set_points(problem.sources.device, machine->stream()); };
  const auto apply = [&](FmmApplyOptions options = {}) {
    fmm->apply({.charges = problem.charges.device}, fields->outputs(), machine->stream(), options);
  };
  progress.stage("building the trees and the operators");
  result.setup_seconds = world.time([&] {
    fmm = std::make_unique<DistributedFmm<Real>>(MPI_COMM_WORLD, world.own_device(common, counter),
                                                 kernel, options_of(command));
    set_points();
  });
  progress.stage("checking and refining the plan");
  result.first_seconds = world.time(apply);
  progress.stage("timing set_points");
  result.tree_seconds = world.time(set_points);
  progress.stage("timing apply");
  world.together(apply);  // the warm-up
  result.levels.assign(fmm->levels().begin(), fmm->levels().end());
  world.together([&] { apply({.seconds = &result.stages, .check = false}); });
  result.unchecked_seconds =
      time_together(world, *machine, [&] { apply({.check = false}); }).seconds;
  const Timing timing = time_together(world, *machine, apply);
  result.seconds = timing.seconds;
  result.repeats = timing.repeats;

  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  const Traffic traffic = fmm->traffic();
  result.ranks = of_each_rank(
      world, RankResult{traffic.boundary_cells, traffic.ghost_cells, traffic.bytes_sent,
                        static_cast<std::int64_t>(counter->peak_bytes()), 1024 * usage.ru_maxrss});
  result.peak_bytes = World::over_ranks(MPI_MAX, counter->peak_bytes());
  progress.stage("checking against direct sums");
  result.error = {check(world, command, kernel, problem, *fields, *machine),
                  {common.tolerance, common.tolerance, 0}};
  return world.rank != 0 || report(command, result, progress, out, err);
}

}  // namespace

bool run_fmm_across_ranks(const FmmCommand& command, std::ostream& out, std::ostream& err) {
  return in_world(command.common, [&]<class Real>(const World& world, Real) {
    return run_in<Real>(world, command, out, err);
  });
}

}  // namespace farfold::bench
