#pragma once

// What every C call passes through: exceptions become codes, and pointers and structs are checked.

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <sstream>
#include <string_view>
#include <utility>

#include "farfold/error.hpp"
#include "farfold/farfold.h"

namespace farfold::c {

/// Keeps the message of the exception in flight for this thread, and returns its code.
farfold_status record_exception() noexcept;

template <class Body>
farfold_status call(Body body) noexcept {
  try {
    body();
    return FARFOLD_SUCCESS;
  } catch (...) {
    return record_exception();
  }
}

template <ErrorCode code = ErrorCode::invalid_argument, class... Parts>
[[noreturn]] void refuse(const Parts&... parts) {
  std::ostringstream message;
  (message << ... << parts);
  throw Error(code, message.str());
}

template <class T>
T& required(std::string_view name, T* pointer) {
  if (pointer == nullptr) refuse(name, " is null");
  return *pointer;
}

/// Makes a handle of what `body` returns.
template <class Handle, class Body>
farfold_status create(std::string_view name, Handle** handle, Body body) {
  return call([&] {
    required(name, handle) = nullptr;
    *handle = new Handle{body()};
  });
}

// Structs grow. Their fields are multiples of 8 bytes, so that no later one lies in an earlier
// version's padding, and later ones default to zero bits.

std::size_t checked_struct_size(std::string_view name, std::size_t size);

/// The caller's struct of any version, with the `defaults` for the fields that it lacks.
template <class Struct>
Struct read_struct(std::string_view name, const Struct* given, Struct defaults) {
  if (given == nullptr) return defaults;
  const std::size_t size = checked_struct_size(name, given->struct_size);
  const std::string_view bytes(reinterpret_cast<const char*>(given), size);
  if (bytes.find_first_not_of('\0', sizeof(Struct)) != std::string_view::npos) {
    refuse<ErrorCode::unsupported>(name, " sets a field that this version of farfold lacks");
  }
  std::memcpy(&defaults, given, std::min(size, sizeof(Struct)));
  return defaults;
}

/// Fills the fields that the caller's version of the struct has.
template <class Struct>
void write_struct(std::string_view name, Struct* given, Struct value) {
  value.struct_size = checked_struct_size(name, required(name, given).struct_size);
  std::memcpy(given, &value, std::min(value.struct_size, sizeof(Struct)));
}

/// C and C++ number their enumerators alike, from 0.
template <class Enum>
Enum enumerator(std::string_view name, std::int64_t value, Enum last) {
  if (value < 0 || value > static_cast<int>(last)) {
    refuse(name, " is ", value, ", but must be from 0 to ", static_cast<int>(last));
  }
  return static_cast<Enum>(value);
}

}  // namespace farfold::c
