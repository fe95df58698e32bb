// The routines that FMM3D keeps from FMMLIB3D. All their strengths are complex, a dipole is a
// strength times a real vector, and the field is minus the gradient.

#include <algorithm>
#include <cmath>
#include <functional>
#include <vector>

#include "routine.hpp"

namespace farfold::fmm3d {
namespace {

struct Particles {
  Integer nsource;
  const double* source;
  Integer ifcharge;
  const Complex* charge;
  Integer ifdipole;
  const Complex* dipstr;
  const double* dipvec;
};

struct Wanted {
  Integer ifpot = &no_points;
  Complex* pot = nullptr;
  Integer iffld = &no_points;
  Complex* fld = nullptr;
};

/// Without `zk`, the real and imaginary parts are two densities of Laplace's equation. Without
/// `iprec` the sums are direct.
std::int64_t run(Integer iprec, const Complex* zk, const Particles& given, Wanted at_sources,
                 Integer ntarg = &no_points, const double* targ = nullptr, Wanted at_targets = {}) {
  const std::int64_t nd = zk == nullptr ? 2 : 1;
  const bool has_targets = *at_targets.ifpot == 1 || *at_targets.iffld == 1;
  Routine routine(&nd, given.nsource, given.source, has_targets ? ntarg : &no_points, targ);
  const auto arrays = [&](At at, const Wanted& wanted) {
    const auto result = [&](Complex* array, int width, Integer flag) {
      routine.result(reinterpret_cast<double*>(array), at, zk == nullptr ? width : 2 * width,
                     *flag == 1);
      return *flag == 1 ? array : nullptr;
    };
    return Potentials<Complex>{result(wanted.pot, 1, wanted.ifpot),
                               result(wanted.fld, 3, wanted.iffld)};
  };
  const std::array results = {arrays(At::sources, at_sources), arrays(At::targets, at_targets)};
  const auto body = [&](const Sums& sums) {
    routine.fill(0);
    std::vector<Complex> dipoles(*given.ifdipole == 1 ? 3 * *given.nsource : 0);
    for (std::size_t i = 0; i < dipoles.size(); ++i)
      dipoles[i] = given.dipstr[i / 3] * given.dipvec[i];
    const Complex* const charge = *given.ifcharge == 1 ? given.charge : nullptr;
    const Complex* const dipvec = dipoles.empty() ? nullptr : dipoles.data();
    for (const At at : {At::sources, At::targets}) {
      const auto [pot, fld, none] = results[static_cast<int>(at)];
      if (zk != nullptr) {
        add_helmholtz(sums, *zk, at, {charge, dipvec}, {pot, fld});
      } else {
        add_laplace(
            sums, at,
            {reinterpret_cast<const double*>(charge), reinterpret_cast<const double*>(dipvec)},
            {reinterpret_cast<double*>(pot), reinterpret_cast<double*>(fld)});
      }
      if (fld != nullptr) std::transform(fld, fld + 3 * sums.count(at), fld, std::negate());
    }
  };
  if (iprec == nullptr) return routine.direct(0, std::cref(body));
  const std::int64_t digits = *iprec < 1 ? *iprec + 2 : 3 * std::min<std::int64_t>(*iprec, 5);
  return routine.fast(0.5 * std::pow(10.0, -static_cast<double>(digits)), std::cref(body));
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)

#define TAKES_SOURCES                                                                             \
  Integer nsource, const double *source, Integer ifcharge, const Complex *charge,                 \
      Integer ifdipole, const Complex *dipstr, const double *dipvec, Integer ifpot, Complex *pot, \
      Integer iffld, Complex *fld
#define SOURCES \
  {nsource, source, ifcharge, charge, ifdipole, dipstr, dipvec}, { ifpot, pot, iffld, fld }
#define TAKES_TARGETS                                                                        \
  Integer ntarg, const double *targ, Integer ifpottarg, Complex *pottarg, Integer iffldtarg, \
      Complex *fldtarg
#define TARGETS \
  ntarg, targ, { ifpottarg, pottarg, iffldtarg, fldtarg }

extern "C" {

void lfmm3dpart_(std::int64_t* ier, Integer iprec, TAKES_SOURCES) {
  *ier = run(iprec, nullptr, SOURCES);
}
void lfmm3dpartself_(std::int64_t* ier, Integer iprec, TAKES_SOURCES) {
  *ier = run(iprec, nullptr, SOURCES);
}
void lfmm3dparttarg_(std::int64_t* ier, Integer iprec, TAKES_SOURCES, TAKES_TARGETS) {
  *ier = run(iprec, nullptr, SOURCES, TARGETS);
}
void l3dpartdirect_(TAKES_SOURCES, TAKES_TARGETS) { run(nullptr, nullptr, SOURCES, TARGETS); }

void hfmm3dpart_(std::int64_t* ier, Integer iprec, const Complex* zk, TAKES_SOURCES) {
  *ier = run(iprec, zk, SOURCES);
}
void hfmm3dpartself_(std::int64_t* ier, Integer iprec, const Complex* zk, TAKES_SOURCES) {
  *ier = run(iprec, zk, SOURCES);
}
void hfmm3dparttarg_(std::int64_t* ier, Integer iprec, const Complex* zk, TAKES_SOURCES,
                     TAKES_TARGETS) {
  *ier = run(iprec, zk, SOURCES, TARGETS);
}
void h3dpartdirect_(const Complex* zk, TAKES_SOURCES, TAKES_TARGETS) {
  run(nullptr, zk, SOURCES, TARGETS);
}

}  // extern "C"

// NOLINTEND(readability-identifier-naming)

}  // namespace farfold::fmm3d
