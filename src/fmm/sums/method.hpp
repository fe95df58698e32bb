#pragma once

#include <variant>

#include "fmm/sums/ewald_sum.hpp"
#include "fmm/sums/image_sum.hpp"

namespace farfold::detail {

/// How a `Summation` sums one periodic problem.
struct SumMethod : std::variant<EwaldSum::Plan, ImageSum::Plan> {
  using variant::variant;

  /// As `Summation::cost`.
  [[nodiscard]] double cost() const {
    return index() == 0 ? std::get<0>(*this).cost : std::get<1>(*this).cost;
  }
};

}  // namespace farfold::detail
