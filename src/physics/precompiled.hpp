#pragma once

// The programs that are compiled with the library. physics/precompile.cpp lists them.

#include <algorithm>
#include <string_view>
#include <tuple>
#include <vector>

#include "farfold/p2p/direct.hpp"
#include "farfold/p2p/pairs.hpp"

namespace farfold::detail {
namespace precompiled {
#include "precompiled.inc"
}  // namespace precompiled

/// Calls `use` with the Pair whose `pair_source` is `source`, if there is one.
template <class Use>
void with_precompiled(std::string_view source, const std::vector<double>& constants,
                      const Use& use) {
  const auto visit = [&](auto pair) {
    if (pair.source != source) return;
    std::ranges::copy(constants, pair.constants);
    use(pair);
  };
  std::apply([&](auto... pairs) { (visit(pairs), ...); }, precompiled::Pairs{});
}

}  // namespace farfold::detail
