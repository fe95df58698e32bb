#include <thrust/execution_policy.h>
#include <thrust/scan.h>
#include <thrust/sort.h>
#include <thrust/system_error.h>

#include "tree/backend/backend.hpp"
#include "tree/backend/sample_sort.cuh"

namespace farfold::detail::on_cuda {
namespace {

/// Beyond these, the scattered writes of a sample sort cost more than a radix sort's eight passes.
constexpr std::int32_t most_sampled = 1 << 20;

/// Serves Thrust from the workspace, which keeps the memory until the stream is done with it.
struct Scratch {
  using value_type = char;

  char* allocate(std::ptrdiff_t bytes) {
    char* const memory = workspace->take<char>(bytes, what);
    cudaGetLastError();  // a pool may have got it at the second try
    return memory;
  }
  void deallocate(char* /*pointer*/, std::size_t /*bytes*/) noexcept {}

  Workspace* workspace;
  const char* what;
};

/// Calls `algorithm` with a policy that neither waits nor allocates for itself.
template <class Algorithm>
void run_thrust(Workspace& workspace, const char* doing, Algorithm algorithm) {
  const Workspace::Frame frame(workspace);
  Scratch scratch{&workspace, doing};
  cudaGetLastError();  // Thrust would take an error that the caller left behind for its own
  try {
    algorithm(thrust::cuda::par_nosync(scratch).on(workspace.stream().handle()));
  } catch (const thrust::system_error& error) {
    cudaGetLastError();  // or the caller's next check would find it again
    fail(error.code().value() == cudaErrorMemoryAllocation ? ErrorCode::out_of_memory
                                                           : ErrorCode::device_failure,
         "CUDA failed while ", doing, ": ", error.what());
  }
}

}  // namespace

void sort_keys(Workspace& workspace, std::uint64_t* keys, std::int32_t* order, std::int64_t count) {
  if (count <= most_sampled) {
    return sample_sort::sort(workspace, keys, order, static_cast<std::int32_t>(count));
  }
  for_each(workspace, count,
           [=] __device__(std::int64_t i) { order[i] = static_cast<std::int32_t>(i); });
  run_thrust(workspace, "sorting", [=](const auto& policy) {
    thrust::stable_sort_by_key(policy, keys, keys + count, order);
  });
}

void running_sum(Workspace& workspace, std::int32_t* values, std::int64_t count) {
  run_thrust(workspace, "summing", [=](const auto& policy) {
    thrust::inclusive_scan(policy, values, values + count, values);
  });
}

}  // namespace farfold::detail::on_cuda
