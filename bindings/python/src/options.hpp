// A struct of options is a dict in Python. The package checks its values by their kinds.

#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>

#include <optional>
#include <string_view>
#include <type_traits>

#include "farfold/farfold.hpp"

namespace farfold::python {

template <class T, class... Others>
concept AnyOf = (std::is_same_v<T, Others> || ...);

/// Calls `visit(name, member)` for the options that are keywords in Python. The device and the
/// stream of a call come with its arrays.
void for_each_keyword(auto& options, const auto& visit) {
  for_each_option(options, [&]<class T>(std::string_view name, T& member) {
    if constexpr (!AnyOf<T, Stream, std::optional<Device>> && !std::is_pointer_v<T>)
      visit(name.data(), member);  // NOLINT(bugprone-suspicious-stringview-data-usage): a literal
  });
}

/// Each keyword's kind and default.
template <class Options>
nanobind::dict describe_options() {
  nanobind::dict table;
  Options defaults;
  for_each_keyword(defaults, [&]<class T>(const char* name, T value) {
    const char* kind = "real";
    if constexpr (AnyOf<T, bool>) kind = "flag";
    if constexpr (AnyOf<T, int, std::optional<int>>) kind = "int";
    if constexpr (AnyOf<T, std::int64_t, std::optional<std::int64_t>>) kind = "int64";
    if constexpr (AnyOf<T, std::array<double, 3>>) kind = "triple";
    if constexpr (AnyOf<T, Period>) kind = "period";
    if constexpr (AnyOf<T, Method>) kind = "method";
    table[name] = nanobind::make_tuple(kind, value);
  });
  return table;
}

}  // namespace farfold::python

/// Three lengths, or three rows.
template <>
struct nanobind::detail::type_caster<farfold::Period> {
  NB_TYPE_CASTER(farfold::Period, const_name("Sequence"))

  bool from_python(handle source, std::uint32_t /*flags*/, cleanup_list* /*cleanup*/) noexcept {
    const auto read = [&](auto given) { return try_cast(source, given) && (value = given, true); };
    return read(Value::Vector()) || read(std::array<Value::Vector, 3>());
  }

  static handle from_cpp(const Value& period, rv_policy /*policy*/, cleanup_list* /*cleanup*/) {
    return nanobind::cast(Value::Vector{period[0], period[1], period[2]}).release();
  }
};

/// From a dict that has every keyword.
template <class Options>
  requires requires(Options options, int visit) { Options::visit_members(options, visit); }
struct nanobind::detail::type_caster<Options> {
  NB_TYPE_CASTER(Options, const_name("dict"))

  bool from_python(handle source, std::uint32_t /*flags*/, cleanup_list* /*cleanup*/) noexcept {
    bool fits = true;
    farfold::python::for_each_keyword(value, [&](const char* name, auto& member) {
      const handle entry = PyDict_GetItemString(source.ptr(), name);
      fits = fits && entry.is_valid() && try_cast(entry, member);
    });
    return fits;
  }
};
