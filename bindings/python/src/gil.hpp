// Giving up and taking the GIL, and calling Python, in a thread that may outlive the interpreter.
//
// Before 3.14, Python ends a daemon thread that wants the GIL at exit by unwinding its stack. That
// would run destructors without the GIL, and abort the process at the first `noexcept`. Here such a
// thread sleeps until the process ends, as it does in later versions.

#pragma once

#include <nanobind/nanobind.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <string_view>
#include <type_traits>
#include <utility>

#include "farfold/error.hpp"
#include "farfold/progress.hpp"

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

/// How often a call without the GIL lets Python handle its signals.
inline constexpr std::chrono::milliseconds signal_interval{100};

/// Gives up the GIL. Long work takes it now and then to report its progress, and in the main thread
/// to run the handlers of signals. It stops with what they raise.
class WithoutGil : ProgressHook {
 public:
  WithoutGil() : ProgressHook(signal_interval) {}
  ~WithoutGil() override {
    or_sleep([&] { PyEval_RestoreThread(state_); });
    watcher = watcher_;
  }

  /// Whether this thread is in a handler that such work has run.
  static bool is_polling() { return polling; }

  /// Makes this thread's calls report to `function(phase, share)`, which it borrows, or to None.
  /// Returns the one before.
  static nb::object report_to(nb::handle function) {
    const nb::handle before = std::exchange(watcher, function.is_none() ? nullptr : function.ptr());
    return before.is_valid() ? nb::borrow(before) : nb::none();
  }

 private:
  void report(std::string_view phase, double share) override {
    // Python's main thread is the first of the process, also after a fork.
    if ((watcher_ == nullptr && gettid() != getpid()) || Py_IsInitialized() == 0) return;
    const WithGil held;
    const bool outer = std::exchange(polling, true);
    const int status = or_sleep(PyErr_CheckSignals);
    polling = outer;
    if (status != 0) throw nb::python_error();
    if (watcher_ != nullptr) call_python(watcher_, nb::str(phase.data(), phase.size()), share);
  }

  static inline thread_local bool polling = false;
  static inline thread_local PyObject* watcher = nullptr;

  /// The calls that a signal's handler makes do not report to it.
  PyObject* watcher_ = std::exchange(watcher, nullptr);
  PyThreadState* state_ = PyEval_SaveThread();
};

}  // namespace farfold::python
