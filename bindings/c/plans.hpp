#pragma once

// What the handles of M2L, Stages and Fmm share.

#include <memory>
#include <variant>

#include "farfold/detail/ranks.hpp"
#include "options.hpp"
#include "views.hpp"

namespace farfold::c {

template <template <class> class Plan>
struct PlanHandle {
  std::variant<Plan<float>, Plan<double>> value;
  bool is_complex;  ///< its kernel, and so its arrays
};

template <template <class> class Plan, class... Arguments>
PlanHandle<Plan> make_plan(int precision, const Kernel& kernel, const Arguments&... arguments) {
  return with_real("precision", precision, [&]<class Real>(Real) {
    return PlanHandle<Plan>{Plan<Real>(arguments...), kernel.is_complex()};
  });
}

/// A whole C call, whose `body` takes the plan in its own precision.
template <class Handle, class Body>
farfold_status call_plan(std::string_view name, Handle* handle, Body body) noexcept {
  return call([&] { std::visit(body, required(name, handle).value); });
}

/// The two arrays of an M2L product: values, or tables of pointers.
template <class Real>
std::variant<std::pair<ArrayView<const Real>, ArrayView<Real>>,
             std::pair<ArrayView<const Real* const>, ArrayView<Real* const>>>
expansions(bool transposed, const farfold_in& in, const farfold_out& out, bool is_complex) {
  const char* const in_name = transposed ? "at_targets" : "multipoles";
  const char* const out_name = transposed ? "at_sources" : "locals";
  if (in.type == FARFOLD_F32_POINTERS || in.type == FARFOLD_F64_POINTERS) {
    return std::pair{view<const Real* const>(in_name, in), view<Real* const>(out_name, out)};
  }
  return std::pair{numbers<Real>(in_name, in, is_complex),
                   numbers<Real>(out_name, out, is_complex)};
}

template <class Handle>
farfold_status level_count(std::string_view name, const Handle* handle, int* count) noexcept {
  return call_plan(name, handle, [&](const auto& plan) {
    required("count", count) = static_cast<int>(plan.levels().size());
  });
}

template <class Handle>
farfold_status level_report(std::string_view name, const Handle* handle, int index,
                            farfold_level_report* report) noexcept {
  return call_plan(name, handle, [&](const auto& plan) {
    const std::span<const LevelReport> levels = plan.levels();
    if (index < 0 || index >= std::ssize(levels)) {
      refuse("index is ", index, ", but there are ", levels.size(), " reports");
    }
    const LevelReport& level = levels[index];
    write_struct(
        "report", report,
        {0, level.level, level.cells, level.pairs, static_cast<int>(level.method), level.order,
         level.rank, level.full_precision_rank, level.why_not_folded.c_str()});
  });
}

}  // namespace farfold::c

// NOLINTNEXTLINE(readability-identifier-naming): C's name
struct farfold_fmm : farfold::c::PlanHandle<farfold::Fmm> {
  /// Null in one process.
  std::shared_ptr<farfold::detail::Ranks> ranks = nullptr;
};
