// Arrays whose indices need 64 bits.

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "farfold/farfold.hpp"
#include "fmm/harness.hpp"
#include "load/floats.hpp"
#include "load/settings.hpp"
#include "support/cells.hpp"
#include "support/devices.hpp"

namespace farfold::test {
namespace {

using detail::Buffer;

/// Arrays of more than 2^LOG2_ELEMENTS floats, all of which are written. One at a time, unless
/// BOTH_LARGE is set.
class LargeArraySweep : public DeviceTest {
 protected:
  /// Repeats `pattern`.
  static Buffer<float> filled(std::size_t size, const Floats& pattern) {
    Buffer<float> array(device(), size, "a test");
    std::size_t done = std::min(size, pattern.size());
    detail::copy_bytes(device(), array.data(), pattern.data(), done * sizeof(float));
    for (; done < size; done *= 2) {
      detail::copy_bytes(device(), array.data() + done, array.data(),
                         std::min(done, size - done) * sizeof(float));
    }
    return array;
  }

  static Values last_of(const Buffer<float>& array, std::size_t count) {
    return converted<double>(
        copy_from(device(), std::span(array.data(), array.size()).last(count)));
  }

  /// Holds the last targets to a small plan for them alone.
  void expect_m2l(const Operators& operators, const Cells& sources, const Cells& targets) const {
    const std::size_t nodes = operators.nodes();
    Buffer<float> locals = filled(targets.size() * nodes, Floats(1024, NAN));
    const Buffer<float> multipoles = filled(sources.size() * nodes, pattern);
    M2L<float> m2l(device(), operators, Interactions::from_cells(sources, targets, {device()}));
    m2l.apply(multipoles, locals, {}, {.overwrite = true});

    const Cells sample(targets.end() - 12, targets.end());
    Cells near;
    Values values;
    for (std::size_t s = 0; s < sources.size(); ++s) {
      const auto is_near = [&](const Cell& to) {
        const Cell& from = sources[s];
        return std::abs(to.x - from.x) < 4 && std::abs(to.y - from.y) < 4 &&
               std::abs(to.z - from.z) < 4;
      };
      if (std::ranges::none_of(sample, is_near)) continue;
      near.push_back(sources[s]);
      for (std::size_t i = 0; i < nodes; ++i) {
        values.push_back(pattern[(s * nodes + i) % pattern.size()]);
      }
    }
    const Interactions lists = Interactions::from_cells(near, sample);
    ASSERT_GT(lists.pair_count(), 0);
    Values exact(sample.size() * nodes);
    M2L<double>(Device::cpu(), operators, lists).apply(values, exact);
    EXPECT_LT(relative_error(last_of(locals, exact.size()), exact), operators.tolerance());
  }

  /// Holds the last targets of the last right-hand side to a direct sum.
  void expect_fmm(const FmmOptions& options, const Points& sources, const Points& targets,
                  std::size_t nrhs) const {
    Buffer<float> potential = filled(nrhs * targets.size(), Floats(1024, NAN));
    const Buffer<float> charges = filled(nrhs * sources.size(), pattern);
    Fmm<float> fmm(device(), Kernel::laplace(), options);
    fmm.set_points(sources, targets);
    fmm.apply({charges}, {potential});
    const Problem sample{sources, Points(targets.end() - 200, targets.end())};
    const Fields exact = sum_directly<double>(Device::cpu(), Kernel::laplace(), sample,
                                              last_of(charges, sources.size()));
    EXPECT_LT(relative_error(last_of(potential, 200), exact.potential), options.tolerance);
  }

  /// Positive and of a prime length, so that no two cells or right-hand sides are alike.
  const Floats pattern = [] {
    Floats values = converted<float>(signed_charges(100'003));
    for (std::size_t i = 0; i < values.size(); ++i) {
      values[i] = (2 + values[i]) * static_cast<float>(1 + i / 2048 % 7);
    }
    return values;
  }();
  const double elements = std::ldexp(1.02, static_cast<int>(setting("LOG2_ELEMENTS", 18)));
  const bool both_large = setting("BOTH_LARGE", 1) != 0;
  const int order = elements > 1e8 ? 11 : 4;
  /// Of a cube of cells whose expansions have that many elements.
  const int rhs = static_cast<int>(std::ceil(std::cbrt(elements) / order));
};
FARFOLD_ON_EACH_DEVICE(LargeArraySweep);

TEST_P(LargeArraySweep, OfExpansions) {
  const Operators operators(Kernel::laplace(), 1, {order, 1e-2});
  const Cells all = block({10, 0, 0, 0}, rhs);
  const Cells few(all.begin(), all.begin() + std::ssize(all) / 40);
  if (both_large) {
    expect_m2l(operators, all, all);
    const Points points = lattice(rhs, rhs, rhs);
    expect_fmm({.tolerance = 1e-2, .order = order, .leaf_size = 1}, points, points, 1);
  } else {
    expect_m2l(operators, all, few);
    expect_m2l(operators, few, all);
  }
}

TEST_P(LargeArraySweep, OfChargesAndPotentials) {
  const int count = static_cast<int>(std::min(elements / 40, 1e6));
  const auto nrhs = static_cast<std::size_t>(std::ceil(elements / count));
  const Points all = make_points(Shape::cube, count);
  const Points few = make_points(Shape::cube, 200, 2);
  const FmmOptions options{.tolerance = 0.05, .right_hand_sides = static_cast<int>(nrhs)};
  if (both_large) return expect_fmm(options, all, all, nrhs);
  expect_fmm(options, all, few, nrhs);
  expect_fmm(options, few, all, nrhs);
}

}  // namespace
}  // namespace farfold::test
