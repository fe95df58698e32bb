#pragma once

#include <gtest/gtest.h>

#include <cstdlib>
#include <string>
#include <string_view>

#include "farfold/device.hpp"

namespace farfold::test {

inline bool gpu_required() {
  const char* value = std::getenv("FARFOLD_REQUIRE_GPU");
  return value != nullptr && std::string_view(value) == "1";
}

/// Leaves a test or its SetUp where there is no GPU: skipped, or failed with FARFOLD_REQUIRE_GPU=1.
#define FARFOLD_NEED_GPU()                                                                 \
  do {                                                                                     \
    if (::farfold::Device::cuda_count() == 0) {                                            \
      ASSERT_FALSE(::farfold::test::gpu_required()) << "FARFOLD_REQUIRE_GPU=1 and no GPU"; \
      GTEST_SKIP() << "no GPU";                                                            \
    }                                                                                      \
  } while (false)

/// A fixture whose tests run on "cpu" and on "cuda". Instantiate it with FARFOLD_ON_EACH_DEVICE.
class DeviceTest : public ::testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    if (GetParam() == "cuda") FARFOLD_NEED_GPU();
  }

  static Device device(std::shared_ptr<Allocator> allocator = nullptr) {
    return GetParam() == "cuda" ? Device::cuda(0, std::move(allocator))
                                : Device::cpu(std::move(allocator));
  }
};

#define FARFOLD_ON_EACH_DEVICE(Suite)                                   \
  INSTANTIATE_TEST_SUITE_P(On, Suite, ::testing::Values("cpu", "cuda"), \
                           [](const auto& test) { return test.param; })

}  // namespace farfold::test
