#include "physics.hpp"

#include <algorithm>
#include <array>
#include <string_view>

#include "input/fields.hpp"
#include "refuse.hpp"

namespace farfold::bench {
namespace {

using Parameters = const std::vector<double>&;

struct KernelFamily {
  std::string_view name;
  std::string_view parameters;
  std::size_t fewest, most;
  Kernel (*make)(Parameters);
};

Kernel polyharmonic(Parameters p) {
  if (p[0] != 1 && p[0] != 2 && p[0] != 3) refuse("--kernel: polyharmonic takes 1, 2 or 3");
  return Kernel::polyharmonic(static_cast<int>(p[0]));
}

constexpr std::array<KernelFamily, 11> families = {{
    {"laplace", "", 0, 0, [](Parameters) { return Kernel::laplace(); }},
    {"yukawa", ":KAPPA", 1, 1, [](Parameters p) { return Kernel::yukawa(p[0]); }},
    {"gaussian", ":SIGMA", 1, 1, [](Parameters p) { return Kernel::gaussian(p[0]); }},
    {"plummer", ":EPSILON", 1, 1, [](Parameters p) { return Kernel::plummer(p[0]); }},
    {"helmholtz", ":K[,IMAGINARY]", 1, 2,
     [](Parameters p) { return Kernel::helmholtz({p[0], p.size() > 1 ? p[1] : 0}); }},
    {"stokeslet", "", 0, 0, [](Parameters) { return Kernel::stokeslet(); }},
    {"stresslet", "", 0, 0, [](Parameters) { return Kernel::stresslet(); }},
    {"biot_savart", ":SIGMA", 1, 1, [](Parameters p) { return Kernel::biot_savart(p[0]); }},
    {"matern", ":NU,LENGTH", 2, 2, [](Parameters p) { return Kernel::matern(p[0], p[1]); }},
    {"multiquadric", ":C", 1, 1, [](Parameters p) { return Kernel::multiquadric(p[0]); }},
    {"polyharmonic", ":K", 1, 1, polyharmonic},
}};

}  // namespace

std::string kernel_names() {
  std::string names;
  for (const KernelFamily& family : families) {
    names.append(names.empty() ? "" : ", ").append(family.name).append(family.parameters);
  }
  return names;
}

Kernel make_kernel(const std::string& text) {
  const std::size_t colon = text.find(':');
  const auto* const family =
      std::ranges::find(families, text.substr(0, colon), &KernelFamily::name);
  if (family == families.end()) refuse("--kernel: ", text, " is not one of ", kernel_names());
  const auto parameters =
      colon == std::string::npos ? std::vector<double>() : parse_numbers(text.substr(colon + 1));
  if (!parameters || parameters->size() < family->fewest || parameters->size() > family->most) {
    refuse("--kernel: ", text, family->most == 0 ? " takes no number" : " needs a number",
           family->fewest > 1 ? " for each parameter" : "", ", as in ", family->name,
           family->parameters);
  }
  return family->make(*parameters);
}

}  // namespace farfold::bench
