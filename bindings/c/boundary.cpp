#include "boundary.hpp"

#include <array>
#include <cstdio>
#include <new>

namespace farfold::c {
namespace {

// Of a fixed size, so that an exhausted heap can be reported.
thread_local std::array<char, 1024> last_message{};

farfold_status record(farfold_status status, const char* message) noexcept {
  std::snprintf(last_message.data(), last_message.size(), "%s", message);
  return status;
}

}  // namespace

farfold_status record_exception() noexcept {
  try {
    throw;
  } catch (const Error& error) {
    return record(static_cast<farfold_status>(error.code()), error.what());
  } catch (const std::bad_alloc&) {
    return record(FARFOLD_OUT_OF_MEMORY, "the host ran out of memory");
  } catch (const std::exception& error) {
    return record(FARFOLD_INTERNAL_ERROR, error.what());
  } catch (...) {
    return record(FARFOLD_INTERNAL_ERROR, "an exception of unknown type");
  }
}

std::size_t checked_struct_size(std::string_view name, std::size_t size) {
  if (size == 0 || size % 8 != 0 || size > 4096) {
    refuse("struct_size of ", name, " is ", size, ": initialize it with its _INIT macro");
  }
  return size;
}

}  // namespace farfold::c

const char* farfold_last_error() { return farfold::c::last_message.data(); }
