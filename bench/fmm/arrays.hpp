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

/// What targets receive, on a machine.
template <class Real>
struct Fields {
  Fields(Machine& machine, std::int64_t targets, bool with_gradient)
      : potential(allocate<Real>(machine, targets)),
        gradient(allocate<std::array<Real, 3>>(machine, with_gradient ? targets : 0)) {}

  [[nodiscard]] Outputs<Real> outputs() const { return {potential, gradient}; }
  /// The values in a row: u, then the gradient.
  [[nodiscard]] int columns() const { return gradient.size() == 0 ? 1 : 4; }

  /// Appends the rows of up to `count` targets to an array on the host.
  template <class Value>
  void append_rows(Machine& machine, std::int64_t first, std::int64_t count,
                   std::vector<Value>& rows) const {
    count = std::min(count, potential.size() - first);
    const auto values = machine.to_host<Real>(potential.span().subspan(first, count));
    std::vector<std::array<Real, 3>> slopes;
    if (columns() > 1) {
      slopes = machine.to_host<std::array<Real, 3>>(gradient.span().subspan(first, count));
    }
    for (std::int64_t i = 0; i < count; ++i) {
      rows.push_back(values[i]);
      if (columns() > 1) rows.insert(rows.end(), slopes[i].begin(), slopes[i].end());
    }
  }

  Shared<Real> potential;
  Shared<std::array<Real, 3>> gradient;
};

}  // namespace farfold::bench
