#include "cpu/loops.hpp"

#include <algorithm>
#include <bit>
#include <limits>
#include <utility>

#include "cpu/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/loops.cpp"
#include <hwy/cache_control.h>
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
#include "cpu/vectors-inl.hpp"
// These use it.
#include "cpu/basis-inl.hpp"
#include "cpu/modes-inl.hpp"
#include "cpu/product-inl.hpp"

namespace farfold::detail::cpu::HWY_NAMESPACE {
namespace {

template <class Real, class T>
constexpr Loops<Real, T> filled(Loops<Real, T> loops) {
  loops.change_basis = change_rows<Real>;
  loops.transform_siblings = transform<Real>;
  loops.find_unit = unit_of_rows<Real>;
  if constexpr (!std::is_same_v<T, Real>) loops.shorten = shorten_rows<T, Real>;
  loops.sum_neighbours = sum<T>;
  loops.add_products = multiply<T, Real>;
  return loops;
}

const LoopTables& tables() {
  static constexpr LoopTables all =
      std::apply([](auto... loops) { return LoopTables{filled(loops)...}; }, LoopTables{});
  return all;
}

}  // namespace
}  // namespace farfold::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace farfold::detail::cpu {

HWY_EXPORT(tables);
HWY_EXPORT(bfloat_is_fast);

const LoopTables& loop_tables() { return HWY_DYNAMIC_DISPATCH(tables)(); }
bool has_fast_bfloat() { return HWY_DYNAMIC_DISPATCH(bfloat_is_fast)(); }

}  // namespace farfold::detail::cpu
#endif
