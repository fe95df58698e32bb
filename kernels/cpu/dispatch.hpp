#pragma once

#include <tuple>

namespace farfold::detail::cpu {

/// Calls the one of `functions` that takes exactly these arguments. Highway 1.0 dispatches no
/// templates, so each instruction set exports one tuple of all their instances.
template <class Result = void, class Functions, class... Arguments>
Result call_instance(const Functions& functions, const Arguments&... arguments) {
  return std::get<Result (*)(Arguments...)>(functions)(arguments...);
}

}  // namespace farfold::detail::cpu
