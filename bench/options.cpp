#include "options.hpp"

#include <array>
#include <string_view>
#include <utility>

#include "input/number.hpp"
#include "refuse.hpp"

namespace farfold::bench {
namespace {

struct KernelFamily {
  std::string_view name;
  Kernel (*make)(double);
};

constexpr std::array<KernelFamily, 3> families = {
    {{"yukawa", Kernel::yukawa}, {"gaussian", Kernel::gaussian}, {"plummer", Kernel::plummer}}};

}  // namespace

Kernel make_kernel(const std::string& text) {
  if (text == "laplace") return Kernel::laplace();
  const std::size_t colon = text.find(':');
  for (const auto& [name, make] : families) {
    if (text.substr(0, colon) != name) continue;
    const auto parameter =
        colon == std::string::npos ? std::nullopt : parse_number(text.substr(colon + 1));
    if (!parameter) refuse("--kernel: ", text, " needs a number, as in ", name, ":0.5");
    return make(*parameter);
  }
  refuse("--kernel: ", text, " is not laplace, yukawa:KAPPA, gaussian:SIGMA or plummer:EPSILON");
}

Device make_device(const std::string& name, std::shared_ptr<Allocator> allocator) {
  const bool cuda = name.empty() ? Device::cuda_count() > 0 : name == "cuda";
  return cuda ? Device::cuda(0, std::move(allocator)) : Device::cpu(std::move(allocator));
}

}  // namespace farfold::bench
