// What all parts of the extension share. The package's Python code converts arrays and names
// faults; here arrays become views, and farfold runs without the GIL.

#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>

#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>
#include <variant>

#include "farfold/farfold.hpp"
#include "gil.hpp"
#include "streams.hpp"
#include "terms.hpp"

namespace farfold::python {

/// Contiguous arrays of any type and place, from DLPack capsules or buffers. The package decides
/// what may be written: a new result of JAX's calls itself read-only.
using Input = nb::ndarray<nb::ro, nb::c_contig>;
using Output = Input;

/// The bytes of an array that something else keeps alive. An absent array has none.
struct Memory {
  Memory() = default;
  Memory(void* start, std::size_t size) : data(start), bytes(size) {}
  Memory(const Input& array) : Memory(const_cast<void*>(array.data()), array.nbytes()) {}
  Memory(const std::optional<Input>& array) : Memory(array ? Memory(*array) : Memory()) {}

  void* data = nullptr;
  std::size_t bytes = 0;
};

inline void* to_pointer(std::uintptr_t address) {
  return reinterpret_cast<void*>(address);  // NOLINT(performance-no-int-to-ptr)
}

void bind_capsules(nb::module_& module);
void bind_kernels(nb::module_& module);
void bind_loan(nb::module_& module);
void bind_operators(nb::module_& module);
void bind_tree(nb::module_& module);
void bind_m2l(nb::module_& module);
void bind_mpi(nb::module_& module);
void bind_fmm(nb::module_& module);

nb::list to_python(std::span<const LevelReport> levels);

inline Device to_device(int index) { return index < 0 ? Device::cpu() : Device::cuda(index); }

/// An array's bytes as elements of type `T`.
template <class T>
ArrayView<T> view(Memory array) {
  return {static_cast<T*>(array.data), array.bytes / sizeof(T)};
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
PointView<Real> point_view(Memory points) {
  return view<const std::array<Real, 3>>(points);
}

template <class Real>
AnyPoints any_points(Memory points, std::size_t axes) {
  if (axes == 2) return view<const std::array<Real, 2>>(points);
  return point_view<Real>(points);
}

/// Of shape (n, 3) or (n, 2).
inline AnyPoints any_points(const Input& points) {
  return with_real(points,
                   [&]<class Real>(Real) { return any_points<Real>(points, points.shape(1)); });
}

/// From the package's tuples, which follow the order of the fields. An absent array is None.
using InputFields = std::array<std::optional<Input>, 2>;
using OutputFields = std::array<std::optional<Output>, 3>;
using InputMemory = std::array<Memory, 2>;
using OutputMemory = std::array<Memory, 3>;

template <class Real>
Inputs<Real> to_inputs(const auto& fields) {
  return {.charges = view<const Real>(fields[0]),
          .dipoles = view<const std::array<Real, 3>>(fields[1])};
}

template <class Real>
Outputs<Real> to_outputs(const auto& fields) {
  return {.potential = view<Real>(fields[0]),
          .gradient = view<std::array<Real, 3>>(fields[1]),
          .hessian = view<std::array<Real, 6>>(fields[2])};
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

/// Waits for a stream without the GIL. That counts as C++ time.
inline void wait_for(int device, StreamHandle stream) {
  const WithoutGil released;
  const Stopwatch watch;
  synchronize(device, stream);
}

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
    const WithoutGil released;
    const bool recorded = turns_.begin(stream);
    try {
      const Stopwatch watch;
      std::visit([&](auto& plan) { function(plan, to_stream(stream)); }, plan_);
    } catch (const detail::Interrupted&) {
      if (recorded) turns_.end(stream);  // some of its work may be enqueued
      throw;
    }
    if (recorded) turns_.end(stream);
  }

  template <class Function>
  auto read(const Function& function) const {
    return std::visit(function, plan_);
  }

  [[nodiscard]] Turns& turns() noexcept { return turns_; }

  Terms terms;

 private:
  using Either = std::variant<Of<float>, Of<double>>;

  Either plan_;
  Turns turns_;  // last, to wait before the plan's memory goes
};

}  // namespace farfold::python
