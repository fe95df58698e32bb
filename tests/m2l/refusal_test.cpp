// Bad input: each gets an error that names it, and leaves the outputs and the plan as they were.

#include <gmock/gmock.h>

#include <cmath>
#include <limits>
#include <optional>
#include <utility>

#include "m2l/variant.hpp"
#include "support/arrays.hpp"
#include "support/devices.hpp"
#include "support/errors.hpp"
#include "support/kernels.hpp"

namespace farfold::test {
namespace {

using enum ErrorCode;

/// A plan for 64 cells of 64 nodes, and one array with room for the operands of any test.
class BadArrays : public DeviceTest {
 protected:
  static constexpr std::int64_t length = 4096;

  void SetUp() override {
    DeviceTest::SetUp();
    if (IsSkipped() || HasFatalFailure()) return;
    m2l.emplace(device(), laplace_operators(), Interactions::from_cells(full_level(2)));
    memory = copy_to(device(), ones);
  }

  ArrayView<float> at(std::int64_t first, std::int64_t size = length, std::int64_t stride = 0) {
    return {memory.data() + first, size, stride};
  }

  template <class Matcher>
  void expect_refused(ArrayView<const float> multipoles, ArrayView<float> locals,
                      const Matcher& matcher, M2LApplyOptions options = {.overwrite = true}) {
    EXPECT_THAT([&] { m2l->apply(multipoles, locals, {}, options); }, matcher);
    EXPECT_TRUE(memory.to_host() == ones);
  }

  std::vector<float> ones = std::vector<float>(8 * length, 1);
  std::optional<M2L<float>> m2l;
  detail::Buffer<float> memory;
};

TEST_P(BadArrays, OfAWrongLength) {
  for (const std::int64_t size : {length - 1, length + 64, std::int64_t{0}, -length}) {
    const std::string number = std::to_string(size);
    expect_refused(at(0, size), at(4 * length), fails_with(invalid_argument, "multipoles", number));
    expect_refused(at(0), at(4 * length, size), fails_with(invalid_argument, "locals", number));
  }
  expect_refused(at(0, 2 * length), at(4 * length, 3 * length),
                 fails_with(invalid_argument, "2 right-hand sides", "has 3"));
}

TEST_P(BadArrays, WithAWrongStride) {
  expect_refused(at(0, 2 * length, length - 1), at(4 * length, 2 * length),
                 fails_with(invalid_argument, "stride of multipoles is 4095"));
  expect_refused(at(0), at(4 * length, length, -length),
                 fails_with(invalid_argument, "stride of locals is -4096"));
  expect_refused(at(0, 2 * length, length + 1), at(4 * length, 2 * length),
                 fails_with(invalid_argument, "multipoles", "4097 apart"));
}

TEST_P(BadArrays, ThatOverlap) {
  const auto overlap = fails_with(invalid_argument, "overlap");
  expect_refused(at(0), at(0), overlap);
  expect_refused(at(0), at(length - 1), overlap);
  expect_refused(at(length - 1), at(0), overlap);
  // Only the second right-hand side of one meets the first of the other.
  expect_refused(at(0, 3 * length, 2 * length), at(3 * length - 1, 2 * length), overlap);
}

TEST_P(BadArrays, ThatAreNullOrMisaligned) {
  expect_refused({nullptr, length}, at(0), fails_with(invalid_argument, "multipoles is null"));
  expect_refused(at(0), {nullptr, length}, fails_with(invalid_argument, "locals is null"));
  auto* odd = reinterpret_cast<float*>(reinterpret_cast<char*>(memory.data()) + 2);
  expect_refused(at(4 * length), {odd, length}, fails_with(invalid_argument, "locals", "aligned"));
}

TEST_P(BadArrays, WithAScaleThatIsNotFinite) {
  for (const double scale : {not_a_number, std::numeric_limits<double>::infinity()}) {
    expect_refused(at(0), at(length), fails_with(invalid_argument, "scale"), {.scale = scale});
  }
}

TEST_P(BadArrays, ForAPlanThatWasMovedFrom) {
  M2L<float> moved = std::move(*m2l);
  expect_refused(at(0), at(length), fails_with(invalid_argument, "moved"));
  moved.apply(at(0), at(length));
  EXPECT_FALSE(memory.to_host() == ones);
}

FARFOLD_ON_EACH_DEVICE(BadArrays);

TEST(WrongMemory, IsRefusedOn_cuda_AndOnTheCpu) {
  FARFOLD_NEED_GPU();
  const Problem problem(laplace_operators(), full_level(2));
  const Values ones(2 * problem.local_count(), 1);
  for (const auto& [right, wrong] :
       {std::pair{Device::cuda(), Device::cpu()}, {Device::cpu(), Device::cuda()}}) {
    M2L<double> m2l(right, problem.operators, problem.lists);
    auto here = copy_to(right, ones);
    auto there = copy_to(wrong, ones);
    const char* place = wrong.is_cuda() ? "is in device memory" : "is in host memory";
    EXPECT_THAT([&] { m2l.apply(there, here); }, fails_with(wrong_memory, "multipoles", place));
    EXPECT_THAT([&] { m2l.apply(here, there); }, fails_with(wrong_memory, "locals", place));
    EXPECT_TRUE(here.to_host() == ones && there.to_host() == ones);
  }
}

TEST(MissingDevice, IsRefused) {
  for (const int index : {Device::cuda_count(), -1}) {
    EXPECT_THAT([&] { return Device::cuda(index); },
                fails_with(no_device, "device " + std::to_string(index)));
  }
}

using BadPlans = VariantTest;

TEST_P(BadPlans, ForAKernelThatReturnsNan) {
  // It is fine on level 3, and not a number at the distances of level 2.
  const Kernel kernel([](double x, double y, double z) { return std::sqrt(1 - norm(x, y, z)); },
                      {"spoilt", std::nullopt, {Parity::even, Parity::even, Parity::even}});
  const Operators operators(kernel, 1, {2, 1e-2});
  const Problem good(operators, block({3, 0, 0, 0}, 4));
  const Problem bad(operators, full_level(2));
  const auto names_it = fails_with(not_finite, "spoilt", "nan", "at r = (");
  EXPECT_THAT([&] { return Plan(GetParam(), bad); }, names_it);

  Plan plan(GetParam(), good);
  const Values before = plan.far_field(good);
  EXPECT_THAT([&] { plan.set_interactions(bad.lists); }, names_it);
  EXPECT_TRUE(plan.far_field(good) == before);
}

FARFOLD_FOR_EACH_VARIANT(BadPlans);

using BadRequests = DeviceTest;

TEST_P(BadRequests, ThatWillNotFitInMemory) {
  // 61 levels of dense operators at order 18 take more than a terabyte.
  Cells cells;
  for (int level = 2; level <= max_level; ++level) {
    cells.insert(cells.end(), {{level, 0, 0, 0}, {level, 2, 0, 0}});
  }
  const Operators operators(Kernel::yukawa(1), 1, {max_order, 1e-3});
  const auto lists = Interactions::from_cells(cells);
  for (const Method method : {Method::reference, Method::gemv, Method::gemv_batched}) {
    EXPECT_THAT([&] { return M2L<double>(device(), operators, lists, {method}); },
                fails_with(out_of_memory, to_string(method), "order 18", "MB"));
  }
}

TEST_P(BadRequests, ForMoreAccuracyThanAFloatHas) {
  const Operators operators(Kernel::laplace(), 1, {4, 9e-7});
  const auto lists = Interactions::from_cells(full_level(2));
  EXPECT_THAT([&] { return M2L<float>(device(), operators, lists); },
              fails_with(unreachable_tolerance, "9e-07", "float"));
}

TEST_P(BadRequests, ForAnUnknownMethod) {
  const auto lists = Interactions::from_cells(full_level(2));
  const M2LOptions options{static_cast<Method>(7)};
  EXPECT_THAT([&] { return M2L<float>(device(), laplace_operators(), lists, options); },
              fails_with(invalid_argument, "method is 7"));
}

FARFOLD_ON_EACH_DEVICE(BadRequests);

}  // namespace
}  // namespace farfold::test
