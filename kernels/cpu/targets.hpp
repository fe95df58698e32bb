#pragma once

// Chooses the instruction sets that Highway compiles for. Include it before any Highway header.
//
// That leaves AVX-512, AVX2 and the baseline on x86, and NEON on Arm. Older x86 sets and the
// extensions of AVX-512, which have the lower bits, are not worth their compile time. Scalable
// vectors cannot be kept in arrays, as the register tiles are.

#define HWY_DISABLED_TARGETS                                                                 \
  ((HWY_AVX3 - 1) | HWY_SSSE3 | HWY_SSE4 | HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128 | \
   HWY_RVV)
