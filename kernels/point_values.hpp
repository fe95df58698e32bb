#pragma once

// Reading what sources carry and writing what targets receive, in the terms of kernels/team.hpp.

#include "team.hpp"

namespace farfold::detail {

/// Gathers and scatters take so many right-hand sides at a time: enough to fill a GPU's sectors
/// in the packed array, and few enough for the caller's arrays to stay in its cache.
template <class Job>
FARFOLD_HOST_DEVICE int rhs_a_sweep(const Job& job) {
  return job.nrhs < 4 ? job.nrhs : 4;
}

FARFOLD_STAGE std::int64_t item_of(const std::int32_t* order, std::int64_t point) {
  return order != nullptr ? order[point] : point;
}

/// One component of `DirectJob::fields` at a point. With a gradient it moves 16 bytes at a time.
template <class Real, int count>
struct alignas(count % 4 == 0 ? 16 : sizeof(Real)) PackedField {
  Real values[count];

  /// Zero without an array.
  FARFOLD_STAGE static PackedField read(const Real* array, std::int64_t index) {
    return array != nullptr ? reinterpret_cast<const PackedField*>(array)[index] : PackedField{};
  }
  FARFOLD_STAGE void write(Real* array, std::int64_t index) const {
    reinterpret_cast<PackedField*>(array)[index] = *this;
  }
};

/// For a CPU to prefetch, since the caller's items come in no order. Null without an array.
inline const void* address_of(const ValueArray& values, std::int64_t item, int component, int rhs) {
  if (values.first == nullptr) return nullptr;
  return values.is_float ? static_cast<void*>(values.as<float>().at(item, component, rhs))
                         : values.as<double>().at(item, component, rhs);
}

/// A dipole moves with the points.
template <class Real = double>
FARFOLD_STAGE double read_dipole(const SourceValues& from, std::int64_t item, int component,
                                 int axis, int rhs = 0) {
  const auto dipole = [&](int along) {
    return from.dipoles.read<Real>(item, component, along, rhs);
  };
  if (!from.map.is_set) return dipole(axis);
  const double* row = from.map.matrix[axis];
  return row[0] * dipole(0) + row[1] * dipole(1) + row[2] * dipole(2);
}

/// Packs what a point carries on one right-hand side.
template <class Real>
FARFOLD_STAGE void gather_point(const SourceValues& from, std::int64_t point, int rhs, Real* to) {
  const std::int64_t item = item_of(from.order, point);
  const double scale = from.scales != nullptr ? from.scales[rhs].inputs : 1;
  FARFOLD_KEEP_LOOP
  for (int component = 0; component < from.components; ++component) {
    *to++ = static_cast<Real>(scale * from.charges.read(item, component, 0, rhs));
    for (int axis = 0; from.dipoles.first != nullptr && axis < 3; ++axis) {
      *to++ = static_cast<Real>(scale * read_dipole(from, item, component, axis, rhs));
    }
  }
}

/// The place of a second derivative among the 10 values of a field.
FARFOLD_HOST_DEVICE constexpr int second_derivative(int a, int b) {
  return a == b ? 4 + a : 6 + a + b;
}

/// Takes derivatives back to the caller's coordinates, by the chain rule.
template <class Real, int count>
FARFOLD_STAGE void pull_back(const PointMap& map, Real (&field)[count]) {
  Real given[count];
  FARFOLD_UNROLL
  for (int i = 0; i < count; ++i) given[i] = field[i];
  const auto along = [&](int axis, double x, double y, double z) {
    return map.matrix[0][axis] * x + map.matrix[1][axis] * y + map.matrix[2][axis] * z;
  };
  FARFOLD_UNROLL
  for (int a = 0; a < 3; ++a) {
    field[1 + a] = static_cast<Real>(along(a, given[1], given[2], given[3]));
    if constexpr (count == field_values(2)) {
      const double x = along(a, given[4], given[7], given[8]);
      const double y = along(a, given[7], given[5], given[9]);
      const double z = along(a, given[8], given[9], given[6]);
      FARFOLD_UNROLL
      for (int b = a; b < 3; ++b) {
        field[second_derivative(a, b)] = static_cast<Real>(along(b, x, y, z));
      }
    }
  }
}

/// Arrays of doubles take the `values` times `scale`.
template <int count, class Real>
FARFOLD_STAGE void write_values(const ValueArray& to, bool add, double scale, std::int64_t item,
                                int component, int rhs, const Real* values) {
  if (to.first == nullptr) return;
  to.typed([&](auto array) {
    using Given = std::remove_pointer_t<decltype(array.first)>;
    const Line<Given> line{array.at(item, component, rhs), array.value_step};
    const auto factor = static_cast<Given>(sizeof(Given) == sizeof(double) ? scale : 1);
    auto sums = Nodes<Given, count>::read(line, add ? count : 0);
    FARFOLD_UNROLL_INNERMOST
    for (int i = 0; i < count; ++i) sums.values[i] += factor * static_cast<Given>(values[i]);
    sums.write(line, count);
  });
}

template <class Real, int count>
FARFOLD_STAGE void write_field(const FieldValues& to, std::int64_t item, int component, int rhs,
                               Real (&field)[count]) {
  const double scale = to.scales != nullptr ? to.scales[rhs].fields : 1;
  write_values<1>(to.arrays[0], to.add, scale, item, component, rhs, field);
  if constexpr (count >= field_values(1)) {
    if (to.map.is_set) pull_back(to.map, field);
    write_values<3>(to.arrays[1], to.add, scale, item, component, rhs, field + 1);
  }
  if constexpr (count == field_values(2)) {
    write_values<6>(to.arrays[2], to.add, scale, item, component, rhs, field + 4);
  }
}

/// One point's share of a gather, for one right-hand side.
template <class Real>
FARFOLD_STAGE void move_point(const GatherSources<Real>& job, std::int64_t point, int rhs) {
  const SourceValues& from = job.given;
  const int inputs = from.components * (from.dipoles.first != nullptr ? 4 : 1);
  gather_point(from, point, rhs, job.packed + (point * job.nrhs + rhs) * inputs);
}

template <int count, class Real>
FARFOLD_STAGE void scatter_point(const ScatterFields<Real>& job, std::int64_t point, int rhs) {
  const FieldValues& to = job.given;
  const std::int64_t item = item_of(to.order, point);
  const std::int64_t first = (point * job.nrhs + rhs) * to.components;
  FARFOLD_KEEP_LOOP
  for (int component = 0; component < to.components; ++component) {
    auto field = PackedField<Real, count>::read(job.packed, first + component);
    write_field(to, item, component, rhs, field.values);
  }
}

/// The same for a scatter.
template <class Real>
FARFOLD_STAGE void move_point(const ScatterFields<Real>& job, std::int64_t point, int rhs) {
  switch (job.given.derivatives()) {
    case 0:
      return scatter_point<field_values(0)>(job, point, rhs);
    case 1:
      return scatter_point<field_values(1)>(job, point, rhs);
    default:
      return scatter_point<field_values(2)>(job, point, rhs);
  }
}

}  // namespace farfold::detail
