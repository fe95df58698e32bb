#pragma once

// The instructions of sm_90a that the streamed product uses: bulk copies that signal a barrier, and
// matrix products that four warps start together.

#include <cstdint>

#include "cuda/fragments.cuh"

namespace farfold::detail::gpu {

/// Orders this thread's reads and writes of shared memory before later bulk copies. Barriers alone
/// do not: a copy can overtake a load that has been issued, and replace what it reads.
FARFOLD_INLINE void fence_before_copies() {
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

/// A barrier in shared memory. It passes into its next phase when enough threads have arrived, and
/// the bulk copies that they announced.
class PhaseBarrier {
 public:
  FARFOLD_INLINE void initialise(unsigned arrivals) {
    asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(address()), "r"(arrivals) : "memory");
  }

  FARFOLD_INLINE void arrive() {
    asm volatile("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(address()) : "memory");
  }

  FARFOLD_INLINE void arrive_with_copy(void* to, const void* from, unsigned bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(address()), "r"(bytes));
    asm volatile(
        "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes"
        " [%0], [%1], %2, [%3];" ::"r"(shared_address(to)),
        "l"(from), "r"(bytes), "r"(address())
        : "memory");
  }

  /// Waits for the end of the phase with this number, counted from 0.
  FARFOLD_INLINE void wait(unsigned phase) const {
    asm volatile(
        "{ .reg .pred done;\n"
        "again: mbarrier.try_wait.parity.shared.b64 done, [%0], %1;\n"
        "@!done bra again; }" ::"r"(address()),
        "r"(phase & 1)
        : "memory");
  }

 private:
  FARFOLD_INLINE unsigned address() const { return shared_address(&state_); }

  std::uint64_t state_;
};

/// Describes columns in shared memory as [tile][8 modes][column][mode], with 32 modes a tile.
FARFOLD_INLINE std::uint64_t describe_columns(unsigned address) {
  constexpr std::uint64_t next_modes = 128, next_tile = 512;  // in bytes
  return address >> 4 | next_modes >> 4 << 16 | next_tile >> 4 << 32;
}

#define FARFOLD_SUMS(i) \
  "+f"(sums[i].value[0]), "+f"(sums[i].value[1]), "+f"(sums[i].value[2]), "+f"(sums[i].value[3])

/// Starts to add 64 rows by 16 modes, times 32 columns in shared memory, to 4 tiles of sums.
FARFOLD_INLINE void start_product_32(Sums<Half>* sums, uint4 rows, std::uint64_t columns) {
  asm volatile(
      "wgmma.mma_async.sync.aligned.m64n32k16.f32.f16.f16"
      " {%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15},"
      " {%16, %17, %18, %19}, %20, 1, 1, 1, 0;"
      : FARFOLD_SUMS(0), FARFOLD_SUMS(1), FARFOLD_SUMS(2), FARFOLD_SUMS(3)
      : "r"(rows.x), "r"(rows.y), "r"(rows.z), "r"(rows.w), "l"(columns));
}

/// Starts to add 64 rows by 16 modes, times 64 columns in shared memory, to 8 tiles of sums.
FARFOLD_INLINE void start_product_64(Sums<Half>* sums, uint4 rows, std::uint64_t columns) {
  asm volatile(
      "wgmma.mma_async.sync.aligned.m64n64k16.f32.f16.f16"
      " {%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, %17,"
      " %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31},"
      " {%32, %33, %34, %35}, %36, 1, 1, 1, 0;"
      : FARFOLD_SUMS(0), FARFOLD_SUMS(1), FARFOLD_SUMS(2), FARFOLD_SUMS(3), FARFOLD_SUMS(4),
        FARFOLD_SUMS(5), FARFOLD_SUMS(6), FARFOLD_SUMS(7)
      : "r"(rows.x), "r"(rows.y), "r"(rows.z), "r"(rows.w), "l"(columns));
}

/// Keeps the compiler from computing `rows` between the products that read them.
FARFOLD_INLINE void pin(uint4& rows) {
  asm volatile("" : "+r"(rows.x), "+r"(rows.y), "+r"(rows.z), "+r"(rows.w));
}

#undef FARFOLD_SUMS

FARFOLD_INLINE void begin_products() { asm volatile("wgmma.fence.sync.aligned;"); }
FARFOLD_INLINE void end_products() { asm volatile("wgmma.commit_group.sync.aligned;"); }
FARFOLD_INLINE void wait_for_products() { asm volatile("wgmma.wait_group.sync.aligned 0;"); }

}  // namespace farfold::detail::gpu
