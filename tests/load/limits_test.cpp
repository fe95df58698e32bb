// Each limit of docs/limits.md. The arrays only claim their length, so a refusal that came after
// reading them would crash. The limits of files are tested with their readers.

#include <gtest/gtest.h>

#include <cstdint>

#include "farfold/farfold.hpp"
#include "support/allocators.hpp"
#include "support/arrays.hpp"
#include "support/cells.hpp"
#include "support/devices.hpp"
#include "support/errors.hpp"
#include "support/points.hpp"

namespace farfold::test {
namespace {

class Limits : public DeviceTest {
 protected:
  template <class Call>
  void expect_refused(const Call& call, const char* name, const char* limit) {
    const std::int64_t before = allocator->calls;
    EXPECT_THAT(call, fails_with(ErrorCode::invalid_argument, name, limit));
    EXPECT_EQ(allocator->calls, before) << name;
  }

  void SetUp() override {
    DeviceTest::SetUp();
    if (!IsSkipped()) allocator = std::make_shared<CountingAllocator>(device());
  }

  std::shared_ptr<CountingAllocator> allocator;
  const Kernel laplace = Kernel::laplace();
  const Operators operators{laplace, 1, {2, 1e-2}};
  const Points points = lattice(0, 0, 1);
  const Cells cells = full_level(0);
};
FARFOLD_ON_EACH_DEVICE(Limits);

TEST_P(Limits, OfOrderAndLevel) {
  for (const int order : {max_order + 1, INT32_MAX}) {
    expect_refused([&] { Operators(laplace, 1, {order}); }, "order", "18");
    expect_refused([&] { Fmm<float>(device(allocator), laplace, {.order = order}); }, "order",
                   "18");
    expect_refused([&] { return chebyshev_nodes(order); }, "order", "18");
  }
  expect_refused([&] { return operators.dense<float>(63, device(allocator)); }, "level", "62");
  EXPECT_THAT([&] { Interactions::from_cells(Cells{{63, 0, 0, 0}}, {device()}); },
              fails_with(ErrorCode::invalid_argument, "level 63"));
  EXPECT_EQ(Interactions::from_cells(block({62, 0, 0, 0}, 4), {device()}).pair_count(), 3096);
}

TEST_P(Limits, OfPointsCellsAndPairs) {
  const Device on = device(allocator);
  const PointView<double> crowd(points.data(), 2'000'000'001);
  const IndexView indices(&cells[0].x, INT64_MAX / 8);
  Fmm<double> fmm(on, laplace, {.tolerance = 0.1});
  Stages<double> stages(on, operators, {}, cells);
  const char* const most = "2000000000";
  expect_refused([&] { Octree(crowd, {.device = on}); }, "points", most);
  expect_refused([&] { fmm.set_points(crowd); }, "sources", most);
  expect_refused([&] { fmm.set_points(points, crowd); }, "targets", most);
  expect_refused([&] { stages.set_points(crowd, indices); }, "points", most);
  expect_refused([&] { direct_sum(on, laplace, crowd, Inputs<double>{}, {}); }, "sources", most);

  const CellView many(cells.data(), max_cells + 1);
  expect_refused([&] { Interactions::from_cells(many, {on}); }, "cells", "268435455");
  expect_refused([&] { Stages<float>(on, operators, {}, many); }, "cells", "268435455");
  expect_refused([&] { Interactions::from_pairs(cells, indices, indices, IndexBase::zero, {on}); },
                 "elements", "limit");
  expect_refused([&] { Interactions::from_slots(cells, indices, IndexBase::zero, {on}); }, "table",
                 "");
}

TEST_P(Limits, OfRightHandSides) {
  M2L<double> m2l(device(allocator), operators, Interactions::from_cells(cells));
  Fmm<double> fmm(device(allocator), laplace, {.tolerance = 0.1});
  fmm.set_points(points);
  auto memory = copy_to(device(), std::vector<double>(16));
  for (const std::int64_t nrhs : {(std::int64_t{1} << 24) + 1, std::int64_t{1} << 50}) {
    // Each in the other's gaps, so that they never overlap.
    const auto strided = [&](int first, int length) {
      return ArrayView(memory.data() + first, 2 * length * nrhs, 2 * length);
    };
    expect_refused([&] { m2l.apply(strided(0, 8), strided(8, 8)); }, "multipoles", "16777216");
    expect_refused([&] { fmm.apply({strided(0, 2)}, {strided(2, 2)}); }, "charges", "16777216");
  }
}

}  // namespace
}  // namespace farfold::test
