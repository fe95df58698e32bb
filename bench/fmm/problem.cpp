#include "fmm/problem.hpp"

#include <cmath>
#include <limits>
#include <numeric>

#include "input/points.hpp"
#include "machine/host.hpp"
#include "physics.hpp"
#include "random.hpp"
#include "refuse.hpp"

namespace farfold::bench {
namespace {

/// All the values that the command needs, from one charge a point. A periodic box gets them
/// neutral.
template <class Coordinate>
Shared<const Coordinate> charges_for(const FmmCommand& command, Shared<const Coordinate> charges) {
  const int reals = source_reals(make_kernel(command.common.kernel));
  if (reals == 1 && command.nrhs == 1 && !command.periodic()) return charges;
  require_host_memory(charges.span().size_bytes() * reals * command.nrhs, "the charges");
  std::vector<Coordinate> values = spread_charges(charges.span(), reals, command.nrhs);
  if (command.periodic()) {
    const double mean = std::accumulate(charges.span().begin(), charges.span().end(), 0.0) /
                        static_cast<double>(charges.size());
    for (Coordinate& value : values) value = static_cast<Coordinate>(value - mean);
  }
  return share(std::move(values));
}

/// Straight into their own type, and into memory that no serial loop has touched: 10^8 points would
/// take seconds otherwise.
template <class Coordinate>
FmmProblem<Coordinate> generate(const FmmCommand& command, std::string_view distribution,
                                Machine& machine) {
  const std::int64_t count = command.points.count;
  require_host_memory(4 * count * sizeof(Coordinate), "the points");
  const auto host = make_machine(Device::cpu());
  const auto positions = allocate<std::array<Coordinate, 3>>(*host, count);
  const auto charges = allocate<Coordinate>(*host, count);
  generate_points(distribution, positions.span(), charges.span(), 0, count);
  return {{machine, {positions.first, count}},
          {machine, charges_for<Coordinate>(command, {charges.first, count})},
          {}};
}

}  // namespace

template <class Coordinate>
FmmProblem<Coordinate> load_problem(const FmmCommand& command, Machine& machine, Progress& progress,
                                    std::ostream& err) {
  const PointOptions& given = command.points;
  FmmProblem<Coordinate> problem;
  if (given.distribution) {
    progress.stage("generating the points");
    problem = generate<Coordinate>(command, *given.distribution, machine);
  }
  if constexpr (std::same_as<Coordinate, double>) {
    if (given.file) {
      Points points = read_points(*given.file, {given.columns}, progress, err);
      problem.sources = {machine, share(std::move(points.positions))};
      problem.charges = {machine, charges_for(command, share(std::move(points.charges)))};
    }
    if (command.targets) {
      const Columns columns = {.names = command.target_columns, .of_targets = true};
      Points points = read_points(*command.targets, columns, progress, err);
      problem.targets = {machine, share(std::move(points.positions))};
    }
  }
  if (!command.targets) problem.targets = problem.sources;
  return problem;
}

Shared<const float> narrow_charges(std::span<const double> charges) {
  for (std::size_t i = 0; i < charges.size(); ++i) {
    if (std::abs(charges[i]) > std::numeric_limits<float>::max()) {
      refuse("the charge of point ", i + 1, ", ", charges[i], ", needs --precision f64");
    }
  }
  return share(std::vector<float>(charges.begin(), charges.end()));
}

template <class Coordinate>
Sample<Coordinate>::Sample(Machine& machine, const Positions<Coordinate>& targets,
                           std::int64_t count) {
  const auto all = targets.host.span();
  count = std::min(count, targets.host.size());
  std::vector<std::array<Coordinate, 3>> chosen;
  // A seed below 2^32 would repeat the numbers that placed a generated point.
  Random random(std::uint64_t{1} << 32);
  for (std::int64_t i = 0; i < count; ++i) {
    indices.push_back(random.in_stretch(i, count, targets.host.size()));
    chosen.push_back(all[indices.back()]);
  }
  positions = {machine, share(std::move(chosen))};
}

template FmmProblem<float> load_problem(const FmmCommand&, Machine&, Progress&, std::ostream&);
template FmmProblem<double> load_problem(const FmmCommand&, Machine&, Progress&, std::ostream&);
template struct Sample<float>;
template struct Sample<double>;

}  // namespace farfold::bench
