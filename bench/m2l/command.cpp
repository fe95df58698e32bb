#include "m2l/command.hpp"

#include <omp.h>

#include "m2l/measure.hpp"
#include "machine/host.hpp"
#include "physics.hpp"
#include "progress.hpp"
#include "refuse.hpp"

namespace farfold::bench {
namespace {

/// Among several methods, one that cannot serve this problem does not stop the others.
template <class Real>
Measurement measure_or_skip(Rig<Real>& rig, Method method, bool alone) {
  try {
    return rig.measure(method);
  } catch (const Error& error) {
    const bool unfit =
        error.code() == ErrorCode::out_of_memory || error.code() == ErrorCode::unsupported;
    if (alone || !unfit) throw;
    Measurement skipped;
    skipped.method = method;
    skipped.skipped = error.what();
    return skipped;
  }
}

template <class Real>
bool run_in(const M2LCommand& command, std::ostream& out, std::ostream& err) {
  const CommonOptions& common = command.common;
  fresh_operators(command, 1);  // refuses bad options before the long work
  const Device device = make_device(common.device);
  const auto machine = make_machine(device);
  Progress progress(err);

  const Problem<Real> problem = make_problem<Real>(command, device, progress, err);
  if (!device.is_cuda()) require_host_memory(2 * problem.values() * sizeof(Real), "the expansions");
  const Setting setting{
      .command = command,
      .input = describe_input(command),
      .site = {device.is_cuda() ? "cuda" : "cpu", machine->name(), omp_get_max_threads()},
      .cells = std::ssize(problem.cells),
      .pairs = Interactions::from_cells(problem.cells, {.device = device}).pair_count()};
  if (setting.pairs == 0) {
    refuse(setting.input, ": no two cells are far apart, so M2L has nothing to do; give more ",
           "points or a smaller --leaf-size");
  }

  progress.stage("applying dense operators to the checked targets");
  const Oracle oracle = make_oracle(problem, fresh_operators(command, problem.root_width));
  Rig<Real> rig(setting, problem, oracle, device, *machine);

  bool accurate = true;
  bool any_ran = false;
  for (const Method method : command.methods) {
    progress.stage("timing " + std::string(to_string(method)));
    const Measurement result = measure_or_skip(rig, method, command.methods.size() == 1);
    if (!common.json && method == command.methods.front()) progress.print(out, table_head(setting));
    progress.print(out, common.json ? json_line(setting, result) : table_row(setting, result));
    any_ran = any_ran || result.skipped.empty();
    if (!(result.error <= common.tolerance)) {
      progress.print(err, describe_miss(to_string(method), result.error, common.tolerance));
      accurate = false;
    }
  }
  if (!any_ran) refuse("no method could run");
  return accurate;
}

}  // namespace

std::string describe_input(const M2LCommand& command) {
  const PointOptions& points = command.points;
  if (!points.given()) return "level " + std::to_string(command.level);
  return describe(points) + ", leaf size " + std::to_string(command.leaf_size);
}

template <class Real>
Problem<Real> make_problem(const M2LCommand& command, const Device& device, Progress& progress,
                           std::ostream& err) {
  const PointOptions& source = command.points;
  const Kernel kernel = make_kernel(command.common.kernel);
  if (!source.given()) {
    progress.stage("making the multipoles");
    return full_level<Real>(kernel, command.level, command.order);
  }
  progress.stage("generating the points");
  const Points points = source.file ? read_points(*source.file, {source.columns}, progress, err)
                                    : generate_points(*source.distribution, source.count);
  progress.stage("building the tree and its multipoles");
  return tree_of<Real>(kernel, points, command.leaf_size, command.order, device);
}

template Problem<float> make_problem(const M2LCommand&, const Device&, Progress&, std::ostream&);
template Problem<double> make_problem(const M2LCommand&, const Device&, Progress&, std::ostream&);

bool run_m2l(const M2LCommand& command, std::ostream& out, std::ostream& err) {
  if (command.common.threads > 0) omp_set_num_threads(command.common.threads);
  return command.common.precision == "f32" ? run_in<float>(command, out, err)
                                           : run_in<double>(command, out, err);
}

}  // namespace farfold::bench
