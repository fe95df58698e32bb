#pragma once

#include <cstddef>

#include "distributed/fmm/bundle.hpp"
#include "distributed/fmm/check.hpp"
#include "distributed/fmm/layout.hpp"
#include "distributed/fmm/post.hpp"
#include "farfold/mpi_types.hpp"
#include "fmm/arrays/host_copies.hpp"

namespace farfold::detail {

/// The memory that products keep.
struct RankArrays {
  explicit RankArrays(const Device& device) : post(device) {}

  Post post;
  HostCopies copies;
  Buffer<std::byte> own_inputs, ghost_inputs, own_fields, remote_fields;
};

/// One call's steps, for a right-hand side at a time. All are collective.
class RankProduct {
 public:
  struct Call {
    Ranks& ranks;
    const Device& device;
    const PointLayout& layout;
    RankArrays& arrays;
    Direction direction;
    BundleForm inputs, fields;
    Stream stream;
  };

  explicit RankProduct(const Call& call);

  /// Brings the caller's inputs to the ranks that work on them.
  void share_inputs(const CallArrays& given);
  /// Leaves the two sums at each rank's targets. The ghosts travel while the first is computed.
  void multiply(RankSums& sums, const FmmApplyOptions& options);
  [[nodiscard]] RankCheck::Verdict check(const RankSums& sums, const Summation& summation,
                                         double tolerance) const;
  /// Adds the two, and brings them back to the caller.
  void return_fields(const CallArrays& given);

  [[nodiscard]] Traffic traffic() const { return traffic_; }

 private:
  [[nodiscard]] RemoteSum& remote(const RankSums& sums) const {
    return *sums.remote[static_cast<int>(call_.direction)];
  }
  /// Of `count` items, in an array that it may replace.
  [[nodiscard]] Bundle room(Buffer<std::byte>& array, const BundleForm& form,
                            std::int64_t count) const;
  void count(const Route::Trip& trip);

  Call call_;
  const OwnPoints& from_;
  const OwnPoints& to_;
  Route::Trip outward_, back_;
  CallArrays on_device_;
  Bundle own_inputs_, ghost_inputs_, own_fields_, remote_fields_;
  Traffic traffic_{};
};

}  // namespace farfold::detail
