#pragma once

// Runs a test once for each instruction set that the library has and this machine runs.

#include <gtest/gtest.h>

#include <bit>
#include <cstdint>
#include <random>
#include <span>
#include <vector>

#include "core/buffer.hpp"
#include "cpu/formats.hpp"
#include "cpu/targets.hpp"
// The choice of targets comes first.
#include <hwy/targets.h>

namespace farfold::test {

class TargetTest : public testing::TestWithParam<std::int64_t> {
 public:
  TargetTest() { hwy::SetSupportedTargetsForTest(GetParam()); }
  ~TargetTest() override { hwy::SetSupportedTargetsForTest(0); }
};

#define FARFOLD_ON_EVERY_TARGET(Suite)                                                      \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::ValuesIn(hwy::SupportedAndGeneratedTargets()), \
                           [](const auto& target) { return hwy::TargetName(target.param); })

/// Aligned to a line, and no longer than asked, so that a sanitizer sees any access beyond it.
template <class T>
using Array = detail::Buffer<T>;

/// Integers from -4 to 4. Every format holds them, and the sums that the tests form of them,
/// exactly, so results must equal the plain loops' whatever the order of the sums.
class SmallIntegers {
 public:
  int operator()() { return static_cast<int>(random_() % 9) - 4; }

  template <class T>
  Array<T> array(std::size_t size) {
    Array<T> values(Device::cpu(), size, "a test");
    for (T& value : std::span(values.data(), size)) {
      if constexpr (detail::cpu::is_bfloat<T>) {
        value = detail::cpu::to_bfloats((*this)(), (*this)());
      } else {
        value = (*this)();
      }
    }
    return values;
  }

 private:
  std::mt19937 random_{1};
};

/// One of the `modes_in<T>` numbers that `value` holds.
template <class T>
double mode_of(T value, int index) {
  if constexpr (detail::cpu::is_bfloat<T>) {
    return std::bit_cast<float>(index == 0 ? value << 16 : value >> 16 << 16);
  } else {
    return value;
  }
}

}  // namespace farfold::test
