// What all parts of the extension share. The package's Python code checks shapes, converts arrays
// and holds a lock for each plan; here arrays become views, and farfold runs without the GIL.

#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>

#include <array>
#include <chrono>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>
#include <variant>

#include "farfold/farfold.hpp"
#include "streams.hpp"

namespace farfold::python {

namespace nb = nanobind;

/// Contiguous arrays of any type and place, from DLPack capsules or buffers. The package decides
/// what may be written: a new result of JAX's calls itself read-only.
using Input = nb::ndarray<nb::ro, nb::c_contig>;
using Output = Input;

void bind_capsules(nb::module_& module);
void bind_kernels(nb::module_& module);
void bind_operators(nb::module_& module);
void bind_tree(nb::module_& module);
void bind_m2l(nb::module_& module);
void bind_mpi(nb::module_& module);
void bind_fmm(nb::module_& module);

nb::list to_python(std::span<const LevelReport> levels);

inline Device to_device(int index) { return index < 0 ? Device::cpu() : Device::cuda(index); }

/// An array's bytes as elements of type `T`.
template <class T>
ArrayView<T> view(const Input& array) {
  return {static_cast<T*>(const_cast<void*>(array.data())), array.nbytes() / sizeof(T)};
}

inline CellView cell_view(const Input& cells) { return view<const Cell>(cells); }

inline IndexView index_view(const Input& indices) {
  if (indices.itemsize() == 4) return view<const std::int32_t>(indices);
  return view<const std::int64_t>(indices);
}

/// Calls `function` with a float or a double, whichever the array holds.
template <class Function>
decltype(auto) with_real(const Input& array, const Function& function) {
  return array.itemsize() == sizeof(float) ? function(float{}) : function(double{});
}

template <class Real>
PointView<Real> point_view(const Input& points) {
  return view<const std::array<Real, 3>>(points);
}

/// Of shape (n, 3) or (n, 2).
inline AnyPoints any_points(const Input& points) {
  return with_real(points, [&]<class Real>(Real) -> AnyPoints {
    if (points.shape(1) == 2) return view<const std::array<Real, 2>>(points);
    return point_view<Real>(points);
  });
}

/// From the package's tuples, which follow the order of the fields. An absent array is None.
using InputFields = std::array<std::optional<Input>, 2>;
using OutputFields = std::array<std::optional<Output>, 3>;

template <class T>
ArrayView<T> field_view(const std::optional<Output>& array) {
  return array ? view<T>(*array) : ArrayView<T>();
}

template <class Real>
Inputs<Real> to_inputs(const InputFields& fields) {
  return {.charges = field_view<const Real>(fields[0]),
          .dipoles = field_view<const std::array<Real, 3>>(fields[1])};
}

template <class Real>
Outputs<Real> to_outputs(const OutputFields& fields) {
  return {.potential = field_view<Real>(fields[0]),
          .gradient = field_view<std::array<Real, 3>>(fields[1]),
          .hessian = field_view<std::array<Real, 6>>(fields[2])};
}

/// The seconds that this thread has spent in the C++ calls of plans.
inline thread_local double library_seconds = 0;

class Stopwatch {
 public:
  Stopwatch() = default;
  Stopwatch(const Stopwatch&) = delete;
  Stopwatch& operator=(const Stopwatch&) = delete;
  ~Stopwatch() { library_seconds += std::chrono::duration<double>(Clock::now() - start_).count(); }

 private:
  using Clock = std::chrono::steady_clock;

  Clock::time_point start_ = Clock::now();
};

/// An `M2L`, `Stages` or `Fmm` whose precision is chosen at run time.
template <template <class> class Of>
class Plan {
 public:
  template <class... Arguments>
  Plan(bool single, int device, const Arguments&... arguments)
      : plan_(single ? Either(Of<float>(to_device(device), arguments...))
                     : Either(Of<double>(to_device(device), arguments...))),
        turns_(device) {}

  template <class Real>
  Plan(Of<Real> plan, int device) : plan_(std::move(plan)), turns_(device) {}

  /// Calls `function(plan, stream)` without the GIL, in its turn on the device.
  template <class Function>
  void run(StreamHandle stream, const Function& function) {
    const nb::gil_scoped_release released;
    const bool recorded = turns_.begin(stream);
    {
      const Stopwatch watch;
      std::visit([&](auto& plan) { function(plan, to_stream(stream)); }, plan_);
    }
    if (recorded) turns_.end(stream);
  }

  template <class Function>
  auto read(const Function& function) const {
    return std::visit(function, plan_);
  }

  [[nodiscard]] int device() const noexcept { return turns_.device(); }

 private:
  using Either = std::variant<Of<float>, Of<double>>;

  Either plan_;
  Turns turns_;  // last, to wait before the plan's memory goes
};

}  // namespace farfold::python
