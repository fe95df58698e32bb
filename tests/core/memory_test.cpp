#include <memory>
#include <vector>

#include "core/buffer.hpp"
#include "support/allocators.hpp"
#include "support/devices.hpp"
#include "support/errors.hpp"

namespace farfold::detail {
namespace {

using test::fails_with;
using Memory = test::DeviceTest;

TEST(Device, RefusesACardThatDoesNotExist) {
  const std::string missing = std::to_string(Device::cuda_count());
  EXPECT_THAT([] { Device::cuda(Device::cuda_count()); },
              fails_with(ErrorCode::no_device, "CUDA device " + missing));
  EXPECT_THAT([] { Device::cuda(-1); }, fails_with(ErrorCode::no_device, "CUDA device -1"));
}

TEST_P(Memory, BufferReturnsWhatItWasGiven) {
  const std::vector<int> values = {3, 1, 4};
  const Buffer<int> buffer(device(), values, "a test");
  EXPECT_EQ(buffer.to_host(), values);
  EXPECT_EQ(device_of(buffer.data()).index(), device().index());
}

TEST_P(Memory, ComesFromTheCallersAllocator) {
  const auto allocator = std::make_shared<test::CountingAllocator>(device());
  {
    const Buffer<double> buffer(device(allocator), 10, "a test");
    EXPECT_EQ(allocator->live_bytes, 80U);
  }
  EXPECT_EQ(allocator->live_bytes, 0U);
  allocator->failing_call = allocator->calls;
  EXPECT_THAT([&] { Buffer<double>(device(allocator), 10, "the weights"); },
              fails_with(ErrorCode::out_of_memory, "80 bytes", "the weights"));
}

TEST_P(Memory, MoreThanTheDeviceHasIsRefused) {
  EXPECT_THAT([] { require_capacity(device(), 1e15, "the table"); },
              fails_with(ErrorCode::out_of_memory, "the table", device().name()));
}

TEST_P(Memory, OnlyItsOwnDeviceMayUseAnArray) {
  const Buffer<int> buffer(device(), 1, "a test");
  EXPECT_NO_THROW(require_on(device(), buffer.data(), "locals"));
  if (!device().is_cuda()) return;
  const int host = 0;
  EXPECT_THAT([&] { require_on(device(), &host, "locals"); },
              fails_with(ErrorCode::wrong_memory, "locals", "is in host memory"));
  EXPECT_THAT([&] { require_on(Device::cpu(), buffer.data(), "locals"); },
              fails_with(ErrorCode::wrong_memory, "locals", "is in device memory"));
}

FARFOLD_ON_EACH_DEVICE(Memory);

}  // namespace
}  // namespace farfold::detail
