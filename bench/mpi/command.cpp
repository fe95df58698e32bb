#include "mpi/command.hpp"

#include <omp.h>

#include <array>
#include <cmath>
#include <optional>
#include <ostream>

#include "farfold/mpi.hpp"
#include "m2l/command.hpp"
#include "m2l/measure.hpp"
#include "mpi/share.hpp"
#include "mpi/world.hpp"
#include "refuse.hpp"

namespace farfold::bench {
namespace {

/// The relative L2 error over the checked targets of all ranks.
double error_over_ranks(const Oracle& oracle, std::span<const double> computed) {
  long double difference = 0;
  long double norm = 0;
  for (std::size_t i = 0; i < computed.size(); ++i) {
    const long double weight = oracle.targets[i / (computed.size() / oracle.targets.size())].weight;
    const long double exact = oracle.locals[i];
    difference += weight * (computed[i] - exact) * (computed[i] - exact);
    norm += weight * exact * exact;
  }
  difference = World::over_ranks(MPI_SUM, difference);
  norm = World::over_ranks(MPI_SUM, norm);
  return difference == 0 ? 0 : static_cast<double>(std::sqrt(difference / norm));
}

template <class Real>
void describe_plan(const DistributedM2L<Real>& plan, Setting& setting, Measurement& result) {
  std::int64_t pairs = 0;
  for (const LevelReport& level : plan.levels()) pairs += level.pairs;
  setting.pairs = World::over_ranks(MPI_SUM, pairs);
  result.levels.assign(plan.levels().begin(), plan.levels().end());
  result.scratch_bytes = World::over_ranks(MPI_MAX, plan.scratch_bytes());
  result.traffic = plan.traffic();
  result.mean_bytes_sent =
      World::over_ranks(MPI_SUM, static_cast<double>(result.traffic.bytes_sent)) / setting.ranks;
  for (const auto field : {&Traffic::neighbours, &Traffic::ghost_cells, &Traffic::boundary_cells,
                           &Traffic::bytes_sent, &Traffic::bytes_received}) {
    result.traffic.*field = World::over_ranks(MPI_MAX, result.traffic.*field);
  }
}

template <class Real>
Measurement measure(const World& world, Method method, const Share<Real>& share,
                    const Device& device, Machine& machine, Setting& setting) {
  const Problem<Real>& own = share.own;
  const std::size_t size = own.local_size;
  const std::size_t count = own.cells.size() * size;
  std::shared_ptr<const void> multipoles;
  std::shared_ptr<void> locals;
  world.together([&] {
    if (count == 0) return;
    multipoles = machine.resident(own.multipoles.get(), own.values() * sizeof(Real));
    locals = machine.allocate(count * sizeof(Real));
    machine.zero(locals.get(), count * sizeof(Real));
  });

  Measurement result;
  result.method = method;
  result.timed_cells = setting.cells;
  result.checked_cells = World::over_ranks(MPI_SUM, std::ssize(share.oracle.targets));
  std::optional<DistributedM2L<Real>> plan;
  result.setup_seconds = world.time([&] {
    plan.emplace(MPI_COMM_WORLD, device, fresh_operators(setting.command, own.root_width),
                 own.cells, DistributedM2LOptions{method, setting.command.common.reduced_precision},
                 machine.stream());
  });

  const auto apply = [&] {
    machine.time([&] {  // which waits for the device
      plan->apply({static_cast<const Real*>(multipoles.get()), own.values()},
                  {static_cast<Real*>(locals.get()), count}, machine.stream());
    });
  };
  std::vector<double> computed;
  world.together([&] {
    apply();  // the warm-up, which checks and may refine the plan
    for (const CheckedTarget& target : share.oracle.targets) {
      const auto local =
          machine.to_host<Real>({static_cast<Real*>(locals.get()) + target.cell * size, size});
      computed.insert(computed.end(), local.begin(), local.end());
    }
  });
  describe_plan(*plan, setting, result);
  result.error = error_over_ranks(share.oracle, computed);

  const double budget = World::over_ranks(MPI_MAX, machine.budget_seconds());
  std::vector<double> times;
  for (double spent = 0; times.size() < 3 || (times.size() < 2000 && spent < budget);) {
    spent += times.emplace_back(world.time(apply));
  }
  result.repeats = static_cast<int>(times.size());
  result.seconds = median(times);
  return result;
}

template <class Real>
bool run_in(const World& world, const M2LCommand& command, std::ostream& out, std::ostream& err) {
  const CommonOptions& common = command.common;
  std::ostream nowhere(nullptr);
  std::ostream& notes = world.rank == 0 ? err : nowhere;
  Progress progress(notes);
  Device device = Device::cpu();
  std::unique_ptr<Machine> machine;
  Share<Real> share;
  Setting setting{
      .command = command, .input = describe_input(command), .site = {}, .ranks = world.size};
  world.together([&] {
    for (const Method method : command.methods) {
      if (method == Method::automatic || method == Method::gemm || method == Method::folded)
        continue;
      refuse("--mpi times all cells, so --method takes only automatic, gemm and folded");
    }
    fresh_operators(command, 1);  // refuses bad options before the long work
    device = world.own_device(common);
    machine = make_machine(device);
    setting.site = {device.is_cuda() ? "cuda" : "cpu", machine->name(), omp_get_max_threads()};
    share = make_share<Real>(command, world.rank, world.size, device, progress, notes);
  });
  setting.cells = World::over_ranks(MPI_SUM, std::ssize(share.own.cells));

  bool accurate = true;
  for (const Method method : command.methods) {
    progress.stage("timing " + std::string(to_string(method)));
    const Measurement result = measure(world, method, share, device, *machine, setting);
    world.together([&] {
      if (setting.pairs != 0) return;
      refuse(setting.input, ": no two cells are far apart, so M2L has nothing to do; give more ",
             "points or a smaller --leaf-size");
    });
    if (world.rank != 0) continue;
    if (!common.json && method == command.methods.front()) progress.print(out, table_head(setting));
    progress.print(out, common.json ? json_line(setting, result) : table_row(setting, result));
    if (!(result.error <= common.tolerance)) {
      progress.print(err, describe_miss(to_string(method), result.error, common.tolerance));
      accurate = false;
    }
  }
  return accurate;
}

}  // namespace

bool run_m2l_across_ranks(const M2LCommand& command, std::ostream& out, std::ostream& err) {
  return in_world(command.common, [&]<class Real>(const World& world, Real) {
    return run_in<Real>(world, command, out, err);
  });
}

}  // namespace farfold::bench
