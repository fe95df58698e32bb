#pragma once

// `M2LOptions::host_arrays`: the caller's expansions on their way through a GPU.

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <functional>

#include "core/buffer.hpp"
#include "core/staging.hpp"
#include "m2l/engine.hpp"

namespace farfold::detail {

template <class Real>
class HostArrays {
 public:
  /// The device is current, here and below.
  HostArrays(const Device& device, std::int64_t sources, std::int64_t targets, int multipole_size,
             int local_size)
      : staging_(device),
        sources_(sources),
        targets_(targets),
        multipole_size_(multipole_size),
        local_size_(local_size),
        multipoles_(device, 2 * sources * multipole_size, "the staged multipoles"),
        locals_(device, targets * local_size, "the staged locals") {}

  /// Calls `work` on device copies of `operands(side)`, while the next right-hand side travels.
  /// Only the far field comes back, and the host adds it.
  template <class Side, class Work>
  void run(std::int64_t nrhs, const Side& operands, const Work& work, Stream stream) {
    if (nrhs == 0) return;
    synchronize(locals_.device(), stream);  // earlier work may be writing the host's arrays
    upload(operands(0).multipoles, 0, stream);
    for (std::int64_t rhs = 0; rhs < nrhs; ++rhs) {
      const Operands<Real> given = operands(rhs);
      work(on_device(rhs, given.scale));
      if (rhs + 1 < nrhs) upload(operands(rhs + 1).multipoles, rhs + 1, stream);
      download(given, stream);
    }
  }

  /// The operands of one right-hand side on the device, whose far field stays there.
  Operands<Real> stage(const Operands<Real>& given, Stream stream) {
    synchronize(locals_.device(), stream);
    upload(given.multipoles, 0, stream);
    return on_device(0, given.scale);
  }

 private:
  Operands<Real> on_device(std::int64_t rhs, double scale) {
    return {{staged(rhs), multipole_size_}, {locals_.data(), local_size_}, scale, true};
  }

  Real* staged(std::int64_t rhs) {
    return multipoles_.data() + rhs % 2 * sources_ * multipole_size_;
  }

  void upload(Expansions<const Real> multipoles, std::int64_t rhs, Stream stream) {
    const std::size_t bytes = sizeof(Real) * multipole_size_;
    const auto pack = [&](std::int64_t first, std::int64_t count, std::byte* chunk) {
      for (std::int64_t cell = first; cell < first + count; ++cell, chunk += bytes) {
        if (const Real* multipole = multipoles[cell]) {
          std::memcpy(chunk, multipole, bytes);
        } else {
          std::memset(chunk, 0, bytes);
        }
      }
    };
    staging_.upload(staged(rhs), {sources_, bytes}, std::cref(pack), stream);
  }

  void download(const Operands<Real>& given, Stream stream) {
    const auto unpack = [&](std::int64_t first, std::int64_t count, const std::byte* chunk) {
      const auto* field = reinterpret_cast<const Real*>(chunk);
      for (std::int64_t cell = first; cell < first + count; ++cell, field += local_size_) {
        Real* const local = given.locals[cell];
        if (local == nullptr) continue;
        if (given.overwrite) {
          std::copy_n(field, local_size_, local);
        } else {
          std::transform(field, field + local_size_, local, local, std::plus{});
        }
      }
    };
    staging_.download(locals_.data(), {targets_, sizeof(Real) * local_size_}, std::cref(unpack),
                      stream);
  }

  Staging staging_;
  std::int64_t sources_, targets_;
  int multipole_size_, local_size_;
  Buffer<Real> multipoles_;  ///< of two right-hand sides
  Buffer<Real> locals_;
};

}  // namespace farfold::detail
