#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "farfold/fields.hpp"
#include "machine/machine.hpp"

namespace farfold::bench {

/// An array that its copies share, on the host or on a device.
template <class T>
struct Shared {
  std::shared_ptr<T> first;
  std::int64_t count = 0;

  [[nodiscard]] T* data() const { return first.get(); }
  [[nodiscard]] std::int64_t size() const { return count; }
  [[nodiscard]] std::span<T> span() const { return {data(), static_cast<std::size_t>(count)}; }
};

template <class T>
Shared<const T> share(std::vector<T> values) {
  const auto owner = std::make_shared<const std::vector<T>>(std::move(values));
  return {{owner, owner->data()}, std::ssize(*owner)};
}

/// Its values are not set.
template <class T>
Shared<T> allocate(Machine& machine, std::int64_t count) {
  if (count == 0) return {};
  return {std::static_pointer_cast<T>(machine.allocate(count * sizeof(T))), count};
}

/// Values on the host and on a machine. For the CPU the two are one array.
template <class T>
struct Mirrored {
  Mirrored() = default;
  Mirrored(Machine& machine, Shared<const T> values)
      : host(std::move(values)),
        device{std::static_pointer_cast<const T>(
                   machine.resident(host.data(), host.span().size_bytes())),
               host.size()} {}

  Shared<const T> host;
  Shared<const T> device;
};

/// What one target receives.
struct FieldShape {
  int nrhs = 1;
  int reals = 1;  ///< of the potential
  bool gradient = false;

  /// The values of one right-hand side: u, then the gradient.
  [[nodiscard]] int values() const { return gradient ? 4 * reals : reals; }
  [[nodiscard]] int columns() const { return nrhs * values(); }
};

/// What targets receive, on a machine.
template <class Real>
struct Fields {
  Fields(Machine& machine, std::int64_t count, FieldShape each)
      : targets(count),
        shape(each),
        potential(allocate<Real>(machine, shape.nrhs * targets * shape.reals)),
        gradient(allocate<std::array<Real, 3>>(machine, shape.gradient ? potential.size() : 0)) {}

  [[nodiscard]] Outputs<Real> outputs() const { return {potential, gradient}; }

  /// Appends the rows of up to `count` targets to an array on the host.
  template <class Value>
  void append_rows(Machine& machine, std::int64_t first, std::int64_t count,
                   std::vector<Value>& rows) const {
    count = std::min(count, targets - first);
    const std::size_t start = rows.size();
    rows.resize(start + count * shape.columns());
    for (std::int64_t rhs = 0; rhs < shape.nrhs; ++rhs) {
      const auto part = [&]<class T>(const Shared<T>& array) {
        return machine.to_host<T>(
            array.span().subspan((rhs * targets + first) * shape.reals, count * shape.reals));
      };
      const auto values = part(potential);
      const auto slopes = shape.gradient ? part(gradient) : std::vector<std::array<Real, 3>>();
      for (std::int64_t i = 0; i < count * shape.reals; ++i) {
        Value* const row = &rows[start + i / shape.reals * shape.columns() + rhs * shape.values()];
        const std::int64_t real = i % shape.reals;
        row[real] = values[i];
        if (shape.gradient) std::ranges::copy(slopes[i], row + shape.reals + 3 * real);
      }
    }
  }

  std::int64_t targets;
  FieldShape shape;
  Shared<Real> potential;
  Shared<std::array<Real, 3>> gradient;
};

}  // namespace farfold::bench
