#pragma once

// From the tables of farfold/options.h to C++.

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "farfold/options.h"
#include "farfold/period.hpp"

// NOLINTBEGIN(readability-identifier-naming, bugprone-macro-parentheses): named after the kinds
#define FARFOLD_CPP_real(name, value) double name = value
#define FARFOLD_CPP_int(name, value) int name = value
#define FARFOLD_CPP_int64(name, value) std::int64_t name = value
#define FARFOLD_CPP_flag(name, value) bool name = value
#define FARFOLD_CPP_skippable FARFOLD_CPP_flag
#define FARFOLD_CPP_optional_int(name, none) std::optional<int> name = std::nullopt
#define FARFOLD_CPP_optional_int64(name, none) std::optional<std::int64_t> name = std::nullopt
#define FARFOLD_CPP_triple(name, value) std::array<double, 3> name = {value, value, value}
#define FARFOLD_CPP_lengths(name, value) Period name = {value, value, value}
#define FARFOLD_CPP_method(name, value) Method name = static_cast<Method>(value)
#define FARFOLD_CPP_stream(name, none) Stream name = {}
#define FARFOLD_CPP_device(name, none) std::optional<Device> name = std::nullopt
#define FARFOLD_CPP_cpp_only(name, type) type name = {}

#define FARFOLD_MEMBER(kind, name, value) FARFOLD_CPP_##kind(name, value);
#define FARFOLD_VISIT(kind, name, value) visit(std::string_view(#name), self.name);

/// The body of a struct of options.
#define FARFOLD_MEMBERS(TABLE) \
  TABLE(FARFOLD_MEMBER)        \
  static constexpr void visit_members(auto& self, auto& visit) { TABLE(FARFOLD_VISIT) }
// NOLINTEND(readability-identifier-naming, bugprone-macro-parentheses)

namespace farfold {

/// Calls `visit(name, member)` for each member of a struct of options, such as `FmmOptions`, in
/// order. `name` is a `std::string_view` of a literal. On `FmmOptions{}` it lists the defaults.
template <class Options, class Visit>
constexpr void for_each_option(Options&& options, Visit visit) {
  options.visit_members(options, visit);
}

}  // namespace farfold
