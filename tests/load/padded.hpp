#pragma once

#include <cmath>
#include <cstdint>
#include <limits>
#include <vector>

#include "farfold/array_view.hpp"
#include "support/arrays.hpp"

namespace farfold::test {

/// Right-hand sides on a device, with NaN in the `gap` that follows each.
template <class Real>
class Padded {
 public:
  Padded(const Device& device, const std::vector<double>& values, std::int64_t nrhs,
         std::int64_t gap)
      : nrhs_(nrhs), length_(std::ssize(values) / nrhs), step_(length_ + gap) {
    std::vector<Real> spread(nrhs * step_, std::numeric_limits<Real>::quiet_NaN());
    for (std::int64_t i = 0; i < std::ssize(values); ++i) {
      spread[place(i)] = static_cast<Real>(values[i]);
    }
    buffer_ = copy_to(device, spread);
  }

  /// In elements of one or more `Real`s. The gap is a whole number of them.
  template <class Element = Real>
  ArrayView<Element> view() {
    constexpr std::int64_t parts = sizeof(Element) / sizeof(Real);  // NOLINT(bugprone-sizeof-*)
    return {reinterpret_cast<Element*>(buffer_.data()), nrhs_ * step_ / parts,
            step_ == length_ ? 0 : step_ / parts};
  }

  /// A pointer to each run of `size` values.
  detail::Buffer<Real*> table(std::int64_t size) {
    std::vector<Real*> pointers;
    for (std::int64_t i = 0; i < nrhs_ * length_; i += size) {
      pointers.push_back(buffer_.data() + place(i));
    }
    return copy_to(buffer_.device(), pointers);
  }

  /// Empty if anything was written to a gap.
  [[nodiscard]] std::vector<double> values() const {
    const std::vector<Real> spread = buffer_.to_host();
    std::vector<double> values;
    for (std::int64_t i = 0; i < std::ssize(spread); ++i) {
      if (i % step_ < length_) {
        values.push_back(spread[i]);
      } else if (!std::isnan(spread[i])) {
        return {};
      }
    }
    return values;
  }

 private:
  [[nodiscard]] std::int64_t place(std::int64_t i) const {
    return i / length_ * step_ + i % length_;
  }

  std::int64_t nrhs_, length_, step_;
  detail::Buffer<Real> buffer_;
};

}  // namespace farfold::test
