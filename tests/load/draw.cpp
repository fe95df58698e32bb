#include "load/draw.hpp"

#include <array>

#include "support/kernels.hpp"

namespace farfold::test {
namespace {

DrawnKernel draw_isotropic(Draw& draw, double extent, bool plain) {
  const auto length = [&] { return extent * draw.note("length", draw.scale(0.02, 1)); };
  const auto length_or_zero = [&] { return draw.chance(0.5) ? length() : 0; };
  switch (draw.weighted({8, 3, 3, 3, 3, 2, 1, 1.5, 2, 1, 2, plain ? 3.0 : 0})) {
    case 0:
      return {Kernel::laplace(), true};
    case 1:
      return {Kernel::yukawa(1 / length()), true};
    case 2:
      return {Kernel::gaussian(length()), true};
    case 3:
      return {Kernel::plummer(length()), true};
    case 4: {
      const double waves = draw.note("k", draw.scale(0.3, 20));
      const double damping = draw.chance(0.5) ? 0 : draw.note("damping", draw.scale(0.1, 10));
      return {Kernel::helmholtz({waves / extent, damping / extent})};
    }
    case 5:
      return {Kernel::stokeslet()};
    case 6:
      return {Kernel::stresslet()};
    case 7:
      return {Kernel::biot_savart(length_or_zero())};
    case 8: {
      const double nu = draw.note("nu", draw.between(0, 2) + 0.5);
      return {Kernel::matern(nu, length())};
    }
    case 9:
      return {Kernel::multiquadric(length_or_zero())};
    case 10:
      return {Kernel::polyharmonic(draw.note("power", draw.between(1, 3)))};
    default:
      return {std::array{skewed_kernel, dipole_kernel, shear_kernel}[draw.between(0, 2)]()};
  }
}

}  // namespace

DrawnKernel draw_periodic_kernel(Draw& draw, double extent) {
  const double length = extent * draw.note("length", draw.scale(0.04, 0.1));
  const std::array<DrawnKernel, 5> kernels = {{{Kernel::laplace(), true},
                                               {Kernel::stokeslet()},
                                               {Kernel::yukawa(1 / length), true},
                                               {Kernel::gaussian(3 * length), true},
                                               {Kernel::helmholtz({5 / extent, 1 / length})}}};
  DrawnKernel drawn = kernels[draw.weighted({5, 1, 2, 1, 1})];
  draw.note("periodic", drawn.kernel.traits().name);
  return drawn;
}

DrawnKernel draw_kernel(Draw& draw, double extent, bool plain) {
  DrawnKernel drawn = draw_isotropic(draw, extent, plain);
  draw.note("kernel", drawn.kernel.traits().name);
  if (draw.chance(0.08)) {
    const double shear = draw.note("shear", draw.chance(0.5) ? 0 : uniform(draw.random) / 2);
    const double stretch = draw.note("stretch", draw.scale(0.5, 2));
    drawn.kernel = drawn.kernel.with_anisotropy({{{1, shear, 0}, {0, stretch, 0}, {0, 0, 1}}});
    drawn.anisotropic = true;
  }
  return drawn;
}

}  // namespace farfold::test
