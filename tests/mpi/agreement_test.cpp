// `DistributedM2L` against `M2L`, which the other tests hold to the reference.

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <optional>

#include "distributed/steps.hpp"
#include "farfold/formula.hpp"
#include "m2l/for_each_row.hpp"
#include "mpi/support.hpp"
#include "operators/operator_set.hpp"
#include "support/arrays.hpp"
#include "support/devices.hpp"
#include "support/kernels.hpp"
#if FARFOLD_WITH_CUDA
#include "support/streams.hpp"
#endif

namespace farfold::test {
namespace {

constexpr double tolerance = 1e-3;
constexpr int order = 5;
constexpr int nodes = order * order * order;
/// Without reduced precision the ghosts' modes are all that an engine sees, so only rounding
/// differs.
constexpr double rounding = 1e-12;
constexpr DistributedM2LOptions exact{.method = Method::folded, .reduced_precision = false};

const Operators& laplace() {
  static const Operators operators(Kernel::laplace(), 1, {order, tolerance});
  return operators;
}

DistributedM2LOptions with_period(DistributedM2LOptions options, std::array<double, 3> period) {
  options.period = period;
  return options;
}

class Agreement : public DeviceTest {
 protected:
  static void expect_agreement(const Cells& cells, std::array<double, 3> period = {}) {
    const Problem problem(laplace(), cells);
    for (const Split split : {Split::slabs, Split::scattered, Split::gaps}) {
      SCOPED_TRACE(static_cast<int>(split));
      EXPECT_LT(difference_from_one_rank<float>(problem, device(), {split, {.period = period}}),
                tolerance);
      EXPECT_LT(
          difference_from_one_rank<double>(problem, device(), {split, with_period(exact, period)}),
          rounding);
    }
  }
};
FARFOLD_ON_EACH_DEVICE(Agreement);

TEST_P(Agreement, FullTree) { expect_agreement(full_tree(4)); }
TEST_P(Agreement, SurfaceTree) { expect_agreement(surface_tree(5)); }
TEST_P(Agreement, ClusteredTree) { expect_agreement(clustered_tree()); }
TEST_P(Agreement, PeriodicFullTree) { expect_agreement(full_tree(3), {1, 1, 1}); }
TEST_P(Agreement, PeriodicSurfaceTree) { expect_agreement(surface_tree(4), {0, 1, 0}); }
TEST_P(Agreement, PeriodicClusteredTree) { expect_agreement(clustered_tree(), {1, 1, 1}); }

class Options : public DeviceTest {
 protected:
  /// `M2L` on the CPU.
  static Values whole_field(const Cells& cells, const Values& multipoles) {
    Values locals(multipoles.size());
    M2L<double>(Device::cpu(), laplace(), Interactions::from_cells(cells))
        .apply(multipoles, locals);
    return locals;
  }
};
FARFOLD_ON_EACH_DEVICE(Options);

TEST_P(Options, TopCellsOfAPeriodMayLieOnManyRanks) {
  const Operators operators(Kernel::yukawa(3), 1, {3, tolerance});
  const Problem problem(operators, joined(block({2, 0, 0, 0}, 3), block({3, 0, 0, 0}, 6)));
  const auto options = with_period(exact, {0.75, 0, 1});
  for (const bool transposed : {false, true}) {
    EXPECT_LT(difference_from_one_rank<double>(problem, device(),
                                               {Split::scattered, options, transposed}),
              rounding);
  }
}

/// Only one corner is hostile, so most ranks see no error of their own.
TEST_P(Options, AllRanksRefineTogether) {
  Problem corner(laplace(), block({4, 0, 0, 0}, 8));
  corner.multipoles = neutral_multipoles(order, corner.sources.size());
  for (std::size_t i = 0; i < corner.multipoles.size(); ++i) {
    if (corner.sources[i / nodes].x != 0) corner.multipoles[i] = 0;
  }
  Problem tail(Operators(Kernel::gaussian(0.06), 1, {order, tolerance}),
               {{2, 0, 0, 0}, {2, 3, 2, 0}});
  for (const Problem* problem : {&corner, &tail}) {
    for (const bool transposed : {false, true}) {
      Values wanted(problem->local_count());
      M2L<double> dense(Device::cpu(), problem->operators, problem->lists, {Method::reference});
      transposed ? dense.apply_transposed(problem->multipoles, wanted)
                 : dense.apply(problem->multipoles, wanted);
      const Share share(problem->sources, Split::slabs);
      DistributedM2L<double> plan(MPI_COMM_WORLD, device(), problem->operators, share.cells);
      const auto in = copy_to(device(), share.take(problem->multipoles, nodes));
      const auto error = [&](bool checked) {
        auto out = copy_to(device(), share.take(wanted, nodes));
        const M2LApplyOptions options{.scale = -2, .check = checked};
        transposed ? plan.apply_transposed(in, out, {}, options) : plan.apply(in, out, {}, options);
        return relative_error(share.unite(out.to_host(), nodes), scaled(wanted, -1)) / 2;
      };
      EXPECT_GT(error(false), tolerance);
      EXPECT_LT(error(true), tolerance);
      plan.set_cells(share.cells);
      EXPECT_LT(error(false), tolerance);
    }
  }
}

TEST_P(Options, EachMethodAgrees) {
  const Problem problem(Operators(Kernel::laplace(), 1, {4, 1e-2}), surface_tree(3));
  for (const Method method :
       {Method::reference, Method::gemv, Method::gemv_batched, Method::gemm}) {
    const DistributedM2LOptions options{.method = method, .reduced_precision = false};
    EXPECT_LT(difference_from_one_rank<double>(problem, device(), {Split::slabs, options}),
              rounding)
        << to_string(method);
  }
}

TEST_P(Options, EachKindOfKernelAgreesBothWays) {
  for (const Kernel& kernel : {Kernel::yukawa(4), skewed_kernel(), shear_kernel(),
                               Kernel::helmholtz(3), Kernel::stokeslet(), Kernel::stresslet()}) {
    const int low = kernel.source_components() == 9 ? 3 : 4;
    const Problem problem(Operators(kernel, 1, {low, 1e-2}), surface_tree(3));
    const DistributedM2LOptions options{.method = Method::gemm, .reduced_precision = false};
    for (const bool transposed : {false, true}) {
      EXPECT_LT(
          difference_from_one_rank<double>(problem, device(), {Split::slabs, options, transposed}),
          rounding)
          << kernel.traits().name << transposed;
    }
  }
}

TEST_P(Options, FloatsKeepTheirTightestToleranceWhenMostSourcesAreGhosts) {
  const Problem problem(Operators(Kernel::laplace(), 1, {6, 1e-6}), full_level(3));
  EXPECT_LT(difference_from_one_rank<float>(problem, device(), {Split::scattered}), 1e-6);
}

TEST_P(Options, AddsScaledFieldsOfSeveralStridedSides) {
  constexpr int nrhs = 3;
  const Cells cells = full_tree(3);
  const Values multipoles = random_multipoles(order, nrhs * cells.size());
  const Share share(cells, Split::gaps);
  const std::size_t length = share.cells.size() * nodes;
  const auto stride = static_cast<std::int64_t>(length + 5);
  DistributedM2L<double> plan(MPI_COMM_WORLD, device(), laplace(), share.cells);

  const auto in = copy_to(device(), share.take(multipoles, nodes));
  auto out = copy_to(device(), Values(nrhs * stride, 1));
  plan.apply(in, {out.data(), out.size(), stride}, {}, {.scale = -2});

  const Values padded = out.to_host();
  Values fields;
  for (std::size_t i = 0; i < padded.size(); ++i) {
    if (i % stride < length) {
      fields.push_back((padded[i] - 1) / -2);
    } else {
      EXPECT_EQ(padded[i], 1);
    }
  }
  EXPECT_LT(relative_error(share.unite(fields, nodes, nrhs), whole_field(cells, multipoles)),
            tolerance);
}

TEST_P(Options, TakesTablesWithNullsAndHostArrays) {
  const Cells cells = full_tree(3);
  Values multipoles = random_multipoles(order, cells.size());
  const Share share(cells, Split::scattered);
  const Values own = share.take(multipoles, nodes);
  for (std::size_t cell = 0; cell < cells.size(); cell += 3) {
    std::fill_n(&multipoles[cell * nodes], nodes, 0);
  }
  for (const bool host_arrays : {false, true}) {
    const Device place = host_arrays ? Device::cpu() : device();
    const auto in = copy_to(place, own);
    auto out = copy_to(place, Values(own.size()));
    std::vector<const double*> sources;
    std::vector<double*> targets;
    for (std::size_t i = 0; i < share.cells.size(); ++i) {
      sources.push_back(share.indices[i] % 3 == 0 ? nullptr : in.data() + i * nodes);
      targets.push_back(out.data() + i * nodes);
    }
    const auto from = copy_to(place, sources);
    const auto to = copy_to(place, targets);
    DistributedM2L<double> plan(MPI_COMM_WORLD, device(), laplace(), share.cells,
                                {.host_arrays = host_arrays});
    plan.apply(ArrayView<const double* const>(from), ArrayView<double* const>(to));
    EXPECT_LT(relative_error(share.unite(out.to_host(), nodes), whole_field(cells, multipoles)),
              tolerance);
  }
}

TEST_P(Options, TakesNewCellsAndMixedDevicesOnAStream) {
  const Device own = world_rank() == 1 ? Device::cpu() : device();
  Stream stream;
#if FARFOLD_WITH_CUDA
  std::optional<OwnStream> owned;
  if (own.is_cuda()) stream = owned.emplace().get();
#endif
  DistributedM2L<double> plan(MPI_COMM_WORLD, own, laplace(), Cells{});
  plan.apply(Values{}, Values{});
  for (const Cells& cells : {full_tree(3), surface_tree(4)}) {
    const Values multipoles = random_multipoles(order, cells.size());
    const Share share(cells, Split::slabs);
    plan.set_cells(copy_to(own, share.cells), stream);
    auto in = copy_to(own, share.take(multipoles, nodes));
    auto out = copy_to(own, Values(in.size()));
    plan.apply(in, out, stream);
    // The second product is of zeros, unless its ghosts overtake the stream.
#if FARFOLD_WITH_CUDA
    if (owned) owned->stall();
#endif
    detail::fill_bytes(own, in.data(), 0, in.bytes(), stream);
    plan.apply(in, out, stream);
    EXPECT_LT(
        relative_error(share.unite(out.to_host(stream), nodes), whole_field(cells, multipoles)),
        tolerance);
  }
}

TEST_P(Options, SendsModesOfTwoLayersAndReportsThem) {
  Cells cells;  // 16 x 16 x 4, for each of the first four ranks
  for (const Cell& cell : full_level(4)) {
    if (cell.x / 4 == world_rank()) cells.push_back(cell);
  }
  const DistributedM2L<float> plan(MPI_COMM_WORLD, device(), laplace(), cells);
  const int last = std::min(world_size(), 4) - 1;
  const int faces = world_rank() > last ? 0 : (world_rank() > 0) + (world_rank() < last);
  const int modes = detail::OperatorsAccess::level(laplace(), 4, 1).set->modes;
  const Traffic traffic = plan.traffic();
  EXPECT_LT(modes, nodes);
  EXPECT_EQ(traffic.neighbours, faces);
  EXPECT_EQ(traffic.ghost_cells, faces * 512);
  EXPECT_EQ(traffic.boundary_cells, faces * 512);
  EXPECT_EQ(traffic.bytes_sent, faces * 512 * modes * sizeof(float));
  EXPECT_EQ(traffic.bytes_received, traffic.bytes_sent);

  std::int64_t pairs = 0;
  for (const LevelReport& level : plan.levels()) {
    EXPECT_EQ(level.cells, std::ssize(cells));
    pairs += level.pairs;
  }
  Cells all = full_level(4);
  std::erase_if(all, [&](const Cell& cell) { return cell.x / 4 > last; });
  EXPECT_EQ(pairs, Interactions::from_cells(all, cells).pair_count());
}

// With more target than source components, there can be more modes than a multipole has values.
TEST_P(Options, SendsNodalValuesWhereTheModesOutnumberThem) {
  const Kernel gradient = trace_kernel([](const Formula& x, const Formula& y, const Formula& z) {
    const Formula scale = pow(x * x + y * y + z * z, -1.5);
    return FormulaMatrix{{x * scale}, {y * scale}, {z * scale}};
  });
  const Problem problem(Operators(gradient, 1, {3, 1e-2}), full_level(3));
  const int values = problem.operators.multipole_size();
  ASSERT_GT(detail::OperatorsAccess::level(problem.operators, 3, 0).set->modes, values);
  const Share share(problem.sources, Split::slabs);
  const DistributedM2L<double> plan(MPI_COMM_WORLD, device(), problem.operators, share.cells,
                                    exact);
  const Traffic traffic = plan.traffic();
  const auto nodal_bytes = static_cast<std::int64_t>(traffic.ghost_cells * values * sizeof(double));
  EXPECT_GE(traffic.bytes_received, nodal_bytes);
  EXPECT_LT(traffic.bytes_received, nodal_bytes + traffic.neighbours * detail::unit_bytes);
  EXPECT_LT(difference_from_one_rank<double>(problem, device(), {Split::slabs, exact}), rounding);
}

TEST_P(Options, KeepsToItsCommunicator) {
  MPI_Comm half = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, world_rank() % 2, 0, &half);
  const Cells cells = full_level(2);
  const Values multipoles = random_multipoles(order, cells.size());
  const bool owns = world_rank() < 2;  // all cells, once in each half
  DistributedM2L<double> plan(half, device(), laplace(), owns ? cells : Cells{});
  MPI_Comm_free(&half);
  const auto in = copy_to(device(), owns ? multipoles : Values{});
  auto out = copy_to(device(), Values(in.size()));
  plan.apply(in, out);
  EXPECT_LT(relative_error(out.to_host(), owns ? whole_field(cells, multipoles) : Values{}),
            tolerance);
}

/// The CPU's plans use that step only to copy.
TEST_P(Options, RecodesGhostsByAMatrix) {
  constexpr int count = 6;
  constexpr int inputs = 7;
  constexpr int outputs = 71;
  const Values values = random_multipoles(2, 100);
  const auto on_device = copy_to(device(), values);
  auto results = copy_to(device(), Values(std::size_t{count} * outputs, NAN));
  std::vector<const double*> from;
  std::vector<double*> to;
  Values expected;
  for (std::ptrdiff_t i = 0; i < count; ++i) {
    from.push_back(i == 2 ? nullptr : on_device.data() + 600 + i * inputs);
    to.push_back(results.data() + i * outputs);
    for (int o = 0; o < outputs; ++o) {
      double& sum = expected.emplace_back();
      for (int m = 0; m < inputs && i != 2; ++m) {
        sum += values[600 + i * inputs + m] * values[m * outputs + o];
      }
    }
  }
  const auto from_table = copy_to(device(), from);
  const auto to_table = copy_to(device(), to);
  const detail::RecodeGhosts<double> step{from_table.data(), to_table.data(), count, inputs,
                                          outputs,           on_device.data()};
  detail::for_each_row(device(), 2, step, {});
  EXPECT_LT(relative_error(results.to_host(), expected), rounding);
}

}  // namespace
}  // namespace farfold::test
