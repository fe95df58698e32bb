// What all parts of the extension share. The package's Python code converts arrays and names
// faults; here arrays become views, and farfold runs without the GIL.
//
// A function that the package's `run` calls takes a `Queue`, its arrays, and then all else.

#pragma once

#include <nanobind/nanobind.h>

#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <span>
#include <utility>
#include <variant>

#include "farfold/farfold.hpp"
#include "gil.hpp"
#include "options.hpp"
#include "streams.hpp"

namespace farfold::python {

void bind_ffi(nb::module_& module);
void bind_kernels(nb::module_& module);
void bind_operators(nb::module_& module);
void bind_tree(nb::module_& module);
void bind_m2l(nb::module_& module);
void bind_mpi(nb::module_& module);
void bind_fmm(nb::module_& module);
void bind_fmm3d(nb::module_& module);

nb::list to_python(std::span<const LevelReport> levels);

inline constexpr nb::call_guard<WithoutGil> without_gil;

/// A dense array that the package has checked, and keeps alive. An absent one is all zeros.
struct Memory {
  std::uintptr_t address;
  std::size_t size, item_bytes, last_axis;

  explicit operator bool() const { return item_bytes != 0; }
};

/// An array's bytes as elements of type `T`.
template <class T>
ArrayView<T> view(Memory array) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return {reinterpret_cast<T*>(array.address), array.size * array.item_bytes / sizeof(T)};
}

inline CellView cell_view(Memory cells) { return view<const Cell>(cells); }

inline IndexView index_view(Memory indices) {
  if (indices.item_bytes == 4) return view<const std::int32_t>(indices);
  return view<const std::int64_t>(indices);
}

/// Calls `function` with a float or a double, whichever the array holds.
template <class Function>
decltype(auto) with_real(Memory array, const Function& function) {
  return array.item_bytes == sizeof(float) ? function(float{}) : function(double{});
}

template <class Real>
PointView<Real> point_view(Memory points) {
  return view<const std::array<Real, 3>>(points);
}

/// Of shape (n, 3) or (n, 2).
inline AnyPoints any_points(Memory points) {
  return with_real(points, [&]<class Real>(Real) -> AnyPoints {
    if (points.last_axis == 2) return view<const std::array<Real, 2>>(points);
    return point_view<Real>(points);
  });
}

inline AnyReals any_reals(Memory values) {
  return with_real(values, [&]<class Real>(Real) -> AnyReals { return view<const Real>(values); });
}

template <class Real>
Inputs<Real> to_inputs(Memory charges, Memory dipoles) {
  return {view<const Real>(charges), view<const std::array<Real, 3>>(dipoles)};
}

template <class Real>
Outputs<Real> to_outputs(Memory potential, Memory gradient, Memory hessian, Memory virial = {}) {
  return {view<Real>(potential), view<std::array<Real, 3>>(gradient),
          view<std::array<Real, 6>>(hessian), view<std::array<Real, 9>>(virial)};
}

/// Times the C++ calls of plans, for the benchmark of what Python adds to them.
class Stopwatch {
 public:
  /// The total of all threads.
  static double seconds() { return std::chrono::duration<double>(Clock::duration(total)).count(); }

  Stopwatch() = default;
  Stopwatch(const Stopwatch&) = delete;
  Stopwatch& operator=(const Stopwatch&) = delete;
  ~Stopwatch() { total += (Clock::now() - start_).count(); }

 private:
  using Clock = std::chrono::steady_clock;

  static inline std::atomic<Clock::rep> total = 0;

  Clock::time_point start_ = Clock::now();
};

/// An `M2L`, `Stages` or `Fmm` whose precision is chosen at run time.
template <template <class> class Of>
class Plan {
 public:
  template <class... Arguments>
  Plan(bool single, const Device& device, const Arguments&... arguments)
      : plan_(single ? Either(Of<float>(device, arguments...))
                     : Either(Of<double>(device, arguments...))),
        turns_(device.index()) {}

  template <class Real>
  Plan(Of<Real> plan, int device) : plan_(std::move(plan)), turns_(device) {}

  /// Calls `function(plan, stream)` without the GIL, in its turn on the device.
  template <class Function>
  void run(Queue queue, const Function& function) {
    const WithoutGil released;
    const bool recorded = turns_.begin(queue);
    try {
      const Stopwatch watch;
      std::visit([&](auto& plan) { function(plan, queue.stream()); }, plan_);
    } catch (const detail::Interrupted&) {
      if (recorded) turns_.end(queue);  // some of its work may be enqueued
      throw;
    }
    if (recorded) turns_.end(queue);
  }

  template <class Function>
  auto read(const Function& function) const {
    return std::visit(function, plan_);
  }

 private:
  using Either = std::variant<Of<float>, Of<double>>;

  Either plan_;
  Turns turns_;  // last, to wait before the plan's memory goes
};

}  // namespace farfold::python
