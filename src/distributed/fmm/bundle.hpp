#pragma once

// The inputs or the fields of one right-hand side, as ranks hold and send them.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include "distributed/fmm/steps.hpp"
#include "fmm/arrays/arguments.hpp"

namespace farfold::detail {

/// Charges and dipoles, or potentials, gradients and Hessians. Any may be left out.
struct Bundle {
  int components = 1;
  std::array<ValueArray, field_count> arrays{};

  static Bundle of(const SourceValues& inputs) {
    return {inputs.components, {inputs.charges, inputs.dipoles}};
  }
  static Bundle of(const FieldValues& fields) {
    return {fields.components, std::to_array(fields.arrays)};
  }

  /// As the inputs of a product, with these fields.
  [[nodiscard]] CallArrays into(const Bundle& fields, const PointMap& map) const {
    CallArrays both{{components, arrays[0], arrays[1]},
                    {fields.components, {fields.arrays[0], fields.arrays[1], fields.arrays[2]}}};
    both.sources.map = both.fields.map = map;
    return both;
  }
};

/// Which arrays a bundle has.
struct BundleForm {
  int components = 1;
  std::array<bool, field_count> has{};
  bool is_float = false;

  /// That a component has in one array.
  static constexpr int values(int array) { return std::max(3 * array, 1); }

  /// Of one item.
  [[nodiscard]] int reals() const {
    int count = 0;
    for (int i = 0; i < field_count; ++i) count += has[i] ? components * values(i) : 0;
    return count;
  }
  [[nodiscard]] std::int64_t bytes(std::int64_t items = 1) const {
    return items * reals() * (is_float ? 4 : 8);
  }

  /// An array after the other. Without items all are left out.
  [[nodiscard]] Bundle dense(void* first, std::int64_t items) const {
    return items == 0 ? Bundle{components} : laid_out(first, items, false);
  }
  /// An item after the other.
  [[nodiscard]] Bundle packed(void* first) const { return laid_out(first, 1, true); }

 private:
  [[nodiscard]] Bundle laid_out(void* first, std::int64_t items, bool is_packed) const {
    Bundle bundle{components};
    auto* next = static_cast<std::byte*>(first);
    for (int i = 0; i < field_count && first != nullptr; ++i) {
      if (!has[i]) continue;
      const int own = components * values(i);
      bundle.arrays[i] = {Strided<void>{next, 0, is_packed ? reals() : own, values(i)}, is_float};
      next += items * own * (is_float ? 4 : 8);
    }
    return bundle;
  }
};

/// `CopyItems` for each array that `to` has.
struct BundleCopy {
  Bundle from;
  const std::int32_t* from_index;
  Bundle to;
  const std::int32_t* to_index;
  Bundle added = {};

  void run(const Device& device, std::int64_t count, Stream stream) const {
    for (int i = 0; i < field_count; ++i) {
      if (to.arrays[i].first == nullptr) continue;
      for_each_row(device, count,
                   CopyItems{from.arrays[i], added.arrays[i], to.arrays[i], from_index, to_index,
                             to.components, BundleForm::values(i)},
                   stream);
    }
  }
};

}  // namespace farfold::detail
