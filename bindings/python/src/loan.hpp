// The short way for a call whose arrays all fit as they are and are of one library.
//
// After a long call the caches are cold, and each line of Python costs several times its usual
// time. So the extension borrows such arrays and makes the results itself. It declines any other
// call, having written nothing: the package's `Call` then converts the arrays, or names the fault.

#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <optional>
#include <span>

#include "binding.hpp"

namespace farfold::python {

/// An argument that may be None.
using Maybe = std::optional<nb::handle>;

/// An argument as `bool` would read it.
bool truth(Maybe value);

/// The arrays and the stream of one call. Streams are ordered as in the package's `Call`.
///
/// An array has a leading axis of right-hand sides if the first array has one, then the axes of
/// the shape with index `side` in the terms, and then an axis of length `last` unless that is 0.
class Loan {
 public:
  /// Calls `body(loan)` under the plan's lock. Returns the one result or a tuple of them, or None
  /// if the call is declined.
  template <class Body>
  static nb::object run(const Terms& terms, Turns& turns, Maybe stream, const Body& body) {
    if (!terms.lock) return nb::none();
    const std::lock_guard turn(*terms.lock);
    if (!terms.shapes.is_valid() || PyTuple_GET_SIZE(terms.shapes.ptr()) == 0) return nb::none();
    Loan loan(terms, turns, stream);
    try {
      body(loan);
    } catch (...) {
      loan.end(false);
      throw;
    }
    loan.end(true);
    return loan.results();
  }

  Memory read(Maybe array, int side, int last = 0);
  /// As `read`, for points, which have no right-hand sides.
  AnyPoints read_points(Maybe array, int side);
  /// Borrows an array that is the result too.
  Memory update(Maybe array, int side, int last = 0);
  /// Without `out`, makes a new result.
  Memory write(Maybe out, int side, int last = 0);
  InputMemory read_fields(Maybe charges, Maybe dipoles, int side);
  OutputMemory write_fields(Maybe out, Maybe gradient, Maybe hessian, int side);

  /// Declines the call unless `condition` holds.
  void require(bool condition) noexcept { fits_ = fits_ && condition; }
  /// Whether all arrays fit. If so, the work is now due on `stream()`.
  [[nodiscard]] bool begin();
  [[nodiscard]] StreamHandle stream() const noexcept { return stream_; }

 private:
  /// Right-hand sides, points or cells, components, and nodes or derivatives.
  static constexpr std::size_t max_axes = 4;

  struct Shape {
    std::array<std::int64_t, max_axes> lengths{};
    std::size_t axes = 0;

    [[nodiscard]] std::span<const std::int64_t> span() const { return {lengths.data(), axes}; }
  };

  /// An array of the caller's that is dense, and of the plan's type and place.
  struct Dense {
    void* data;
    std::span<const std::int64_t> shape;
  };

  Loan(const Terms& terms, Turns& turns, Maybe stream);

  Memory borrow(Maybe array, int side, int last, bool written);
  std::optional<Dense> borrow_numpy(nb::handle array, bool written) const;
  std::optional<Dense> borrow_foreign(nb::handle array, bool written);
  void adopt_library_of(nb::handle array);
  Memory make(const Shape& shape, nb::object& result);

  [[nodiscard]] Shape shape_of(int side, int last) const;
  [[nodiscard]] std::size_t bytes_of(const Shape& shape) const;
  void end(bool succeeded);
  nb::object results();

  const Terms& terms_;
  Turns& turns_;
  StreamHandle stream_ = 0;
  bool stream_given_;
  bool fits_ = true;

  PyTypeObject* type_ = nullptr;  // of the first array
  nb::object library_;            // none for NumPy
  bool immutable_ = false;
  std::int64_t sides_ = 0;  // 0 without an axis for them

  std::array<Input, 5> tensors_;  // of capsules and buffers
  std::size_t tensor_count_ = 0;
  std::array<nb::object, 3> results_;
  std::size_t result_count_ = 0;
  bool results_are_new_ = false;
  /// The library's current stream, if it is to wait for the work.
  std::optional<StreamHandle> follower_;
};

}  // namespace farfold::python
