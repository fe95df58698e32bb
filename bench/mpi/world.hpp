#pragma once

#include <mpi.h>
#include <omp.h>

#include <exception>
#include <memory>

#include "machine/machine.hpp"
#include "options.hpp"

namespace farfold::bench {

/// Ends the run on a rank that has nothing to say.
struct AnotherRankFailed {};

class World {
 public:
  World() {
    int provided = 0;
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Comm node = MPI_COMM_NULL;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    MPI_Comm_rank(node, &rank_on_node);
    MPI_Comm_free(&node);
  }
  World(const World&) = delete;
  World& operator=(const World&) = delete;
  ~World() { MPI_Finalize(); }

  /// All ranks go on, or none.
  template <class Work>
  void together(Work work) const {
    std::exception_ptr failure;
    try {
      work();
    } catch (...) {
      failure = std::current_exception();
    }
    const double first = over_ranks(MPI_MIN, failure ? rank : size);
    if (first == rank) std::rethrow_exception(failure);
    if (first != size) throw AnotherRankFailed{};
  }

  template <class Number>
  static Number over_ranks(MPI_Op operation, Number number) {
    auto value = static_cast<long double>(number);
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_LONG_DOUBLE, operation, MPI_COMM_WORLD);
    return static_cast<Number>(value);
  }

  /// The seconds of the slowest rank, from a common start.
  template <class Work>
  [[nodiscard]] double time(Work work) const {
    double seconds = 0;
    MPI_Barrier(MPI_COMM_WORLD);
    together([&] { seconds = wall_seconds(work); });
    return over_ranks(MPI_MAX, seconds);
  }

  /// The ranks of a machine share out its GPUs.
  [[nodiscard]] Device own_device(const CommonOptions& common,
                                  const std::shared_ptr<Allocator>& allocator = nullptr) const {
    return make_device(common.device).is_cuda()
               ? Device::cuda(rank_on_node % Device::cuda_count(), allocator)
               : Device::cpu(allocator);
  }

  int rank = 0, size = 0, rank_on_node = 0;
};

/// From the start of MPI to its end, calls `run(world, real)` with a float or a double.
template <class Run>
bool in_world(const CommonOptions& common, const Run& run) {
  if (common.threads > 0) omp_set_num_threads(common.threads);
  const World world;
  try {
    return common.precision == "f32" ? run(world, float{}) : run(world, double{});
  } catch (const AnotherRankFailed&) {
    return true;  // mpirun passes that rank's status on, and must not end it before it has spoken
  }
}

}  // namespace farfold::bench
