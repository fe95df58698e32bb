// Giving up and taking the GIL, and calling Python, in a thread that may outlive the interpreter.
//
// Before 3.14, Python ends a daemon thread that wants the GIL at exit by unwinding its stack. That
// would run destructors without the GIL, and abort the process at the first `noexcept`. Here such a
// thread sleeps until the process ends, as it does in later versions.

#pragma once

#include <nanobind/nanobind.h>
#include <unistd.h>

#include <array>
#include <type_traits>

#include "farfold/error.hpp"

namespace farfold::python {

namespace nb = nanobind;

/// `call` calls one function of Python's C interface, which throws nothing of its own.
///
/// A `catch (...)` would abort if the caller is in a handler itself. Inlined into a `noexcept`
/// function, this might lose its destructor.
template <class Call>
[[gnu::noinline]] auto or_sleep(const Call& call) {
  struct Sleeper {
    bool returned = false;
    ~Sleeper() {
      if (returned) return;
      while (true) pause();
    }
  } sleeper;
  if constexpr (std::is_void_v<decltype(call())>) {
    call();
    sleeper.returned = true;
  } else {
    const auto result = call();
    sleeper.returned = true;
    return result;
  }
}

class WithoutGil {
 public:
  WithoutGil() = default;
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;
  ~WithoutGil() {
    or_sleep([&] { PyEval_RestoreThread(state_); });
  }

 private:
  PyThreadState* state_ = PyEval_SaveThread();
};

class WithGil {
 public:
  WithGil() {
    if (Py_IsInitialized() == 0) throw Error(ErrorCode::unsupported, "Python is shutting down");
    state_ = or_sleep(PyGILState_Ensure);
  }
  WithGil(const WithGil&) = delete;
  WithGil& operator=(const WithGil&) = delete;
  ~WithGil() { PyGILState_Release(state_); }

 private:
  PyGILState_STATE state_;
};

/// Gives up a reference, with or without the GIL. Once Python is shutting down, the object stays.
inline void drop(nb::object object) noexcept {
  PyObject* const owned = object.release().ptr();
  if (Py_IsInitialized() == 0) return;
  const PyGILState_STATE state = or_sleep(PyGILState_Ensure);
  or_sleep([&] { Py_DecRef(owned); });
  PyGILState_Release(state);
}

/// Takes a new reference from Python's C interface, or throws its error.
inline nb::object checked(PyObject* made) {
  if (made == nullptr) throw nb::python_error();
  return nb::steal(made);
}

/// As `function(arguments...)`. Any Python code may give up the GIL and take it again.
template <class... Arguments>
nb::object call_python(nb::handle function, const Arguments&... arguments) {
  const auto call = [&](const auto&... objects) {
    const std::array<PyObject*, sizeof...(objects)> list{objects.ptr()...};
    return or_sleep(
        [&] { return PyObject_Vectorcall(function.ptr(), list.data(), list.size(), nullptr); });
  };
  return checked(call(nb::cast(arguments)...));
}

}  // namespace farfold::python
