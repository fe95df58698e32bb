#include "farfold/p2p/cpu.hpp"
#include "physics/code.hpp"
#include "physics/precompiled.hpp"

namespace farfold::detail {

void find_cpu_code(std::string_view source, const std::vector<double>& constants, Direct& code) {
  with_precompiled(source, constants, [&](const auto& pair) { code.on_cpu = direct_on_cpu(pair); });
}

}  // namespace farfold::detail
