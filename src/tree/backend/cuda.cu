#include <thrust/execution_policy.h>
#include <thrust/scan.h>
#include <thrust/sort.h>
#include <thrust/system_error.h>

#include "tree/backend/backend.hpp"

namespace farfold::detail::on_cuda {
namespace {

/// A radix sort makes eight passes however few the keys. Up to these, merging takes fewer launches.
constexpr std::int64_t most_merged = 1 << 17;

/// Thrust sorts by merging for any order but its own.
struct Ascending {
  __host__ __device__ bool operator()(std::uint64_t a, std::uint64_t b) const { return a < b; }
};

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

void sort_by_key(Workspace& workspace, std::uint64_t* keys, std::int32_t* values,
                 std::int64_t count) {
  run_thrust(workspace, "sorting", [=](const auto& policy) {
    if (count <= most_merged) {
      thrust::stable_sort_by_key(policy, keys, keys + count, values, Ascending{});
    } else {
      thrust::stable_sort_by_key(policy, keys, keys + count, values);
    }
  });
}

void running_sum(Workspace& workspace, std::int32_t* values, std::int64_t count) {
  run_thrust(workspace, "summing", [=](const auto& policy) {
    thrust::inclusive_scan(policy, values, values + count, values);
  });
}

}  // namespace farfold::detail::on_cuda
