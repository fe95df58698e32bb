#pragma once

// From C's structs of options to those of C++, by the tables of farfold/options.h.

#include "farfold/direct_sum.hpp"
#include "farfold/fmm.hpp"
#include "farfold/mpi_types.hpp"
#include "farfold/octree.hpp"
#include "handles.hpp"

#define FARFOLD_EACH_STRUCT(EACH)                                                               \
  EACH(OperatorOptions, farfold_operator_options, FARFOLD_OPERATOR_OPTIONS)                     \
  EACH(InteractionOptions, farfold_interaction_options, FARFOLD_INTERACTION_OPTIONS)            \
  EACH(OctreeOptions, farfold_octree_options, FARFOLD_OCTREE_OPTIONS)                           \
  EACH(M2LOptions, farfold_m2l_options, FARFOLD_M2L_OPTIONS)                                    \
  EACH(M2LApplyOptions, farfold_m2l_apply_options, FARFOLD_M2L_APPLY_OPTIONS)                   \
  EACH(DistributedM2LOptions, farfold_distributed_m2l_options, FARFOLD_DISTRIBUTED_M2L_OPTIONS) \
  EACH(FmmOptions, farfold_fmm_options, FARFOLD_FMM_OPTIONS_IN_C)                               \
  EACH(FmmApplyOptions, farfold_fmm_apply_options, FARFOLD_FMM_APPLY_OPTIONS)                   \
  EACH(DirectSumOptions, farfold_direct_sum_options, FARFOLD_DIRECT_SUM_OPTIONS_IN_C)

namespace farfold::c {

static_assert(FARFOLD_METHOD_FOLDED == static_cast<int>(Method::folded));

/// The value in C++ of the C field `name`.
template <class Option, class Field>
Option option_of(std::string_view name, const Field& field) {
  if constexpr (std::same_as<Option, bool>) {
    return (field != 0) != name.starts_with("skip_");
  } else if constexpr (std::same_as<Option, int>) {
    if (!std::in_range<int>(field)) refuse(name, " is ", field, ", which is out of range");
    return static_cast<int>(field);
  } else if constexpr (std::same_as<Option, Method>) {
    return enumerator(name, field, Method::folded);
  } else if constexpr (std::is_array_v<Field>) {
    return std::to_array(field);
  } else if constexpr (std::same_as<Option, std::optional<Device>>) {
    return field == nullptr ? Option() : field->value;
  } else if constexpr (requires { typename Option::value_type; }) {
    return field == 0 ? Option() : option_of<typename Option::value_type>(name, field);
  } else {
    return field;
  }
}

template <class Option, class Field>
void read_field(std::string_view name, const Field& field, Option& option) {
  option = option_of<Option>(name, field);
}

inline Period lattice_vectors(const double* rows) {
  return {{rows[0], rows[1], rows[2]}, {rows[3], rows[4], rows[5]}, {rows[6], rows[7], rows[8]}};
}

/// Lattice vectors, which follow the lengths.
inline void read_field(std::string_view name, const double (&rows)[9], Period& period) {
  const Period given = lattice_vectors(rows);
  if (given == Period()) return;
  if (period != Period()) refuse("period and ", name, " are both set, but only one may be");
  period = given;
}

// NOLINTBEGIN(bugprone-macro-parentheses): types and members
#define FARFOLD_AS_READ(option, type, field, ...) read_field(#field, fields.field, options.option);
#define FARFOLD_READ(kind, name, value) FARFOLD_C_##kind(FARFOLD_AS_READ, name, value)
#define FARFOLD_OPTIONS_OF(Options, Struct, TABLE)                                    \
  inline Options options_of(const Struct* given) {                                    \
    const Struct fields = read_struct("options", given, FARFOLD_INIT(Struct, TABLE)); \
    Options options;                                                                  \
    TABLE(FARFOLD_READ)                                                               \
    return options;                                                                   \
  }
// NOLINTEND(bugprone-macro-parentheses)
FARFOLD_EACH_STRUCT(FARFOLD_OPTIONS_OF)

}  // namespace farfold::c
