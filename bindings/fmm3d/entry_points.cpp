// The routines of FMM3D's manual, under the names that Fortran compilers give them.

#include <functional>

#include "routine.hpp"

namespace farfold::fmm3d {
namespace {

void add(const Sums& sums, std::nullptr_t, At at, Strengths<double> given,
         Potentials<double> results) {
  add_laplace(sums, at, given, results);
}

void add(const Sums& sums, const Complex* zk, At at, Strengths<Complex> given,
         Potentials<Complex> results) {
  add_helmholtz(sums, *zk, at, given, results);
}

template <class T, class Wavenumber>
std::int64_t run_fast(Routine routine, double eps, Wavenumber zk, Strengths<T> given,
                      Potentials<T> at_sources, Potentials<T> at_targets) {
  routine.result(at_sources, At::sources);
  routine.result(at_targets, At::targets);
  const auto body = [&](const Sums& sums) {
    add(sums, zk, At::sources, given, at_sources);
    add(sums, zk, At::targets, given, at_targets);
  };
  return routine.fast(eps, std::cref(body));
}

template <class T, class Wavenumber>
void run_direct(Routine routine, double thresh, Wavenumber zk, Strengths<T> given,
                Potentials<T> results) {
  routine.result(results, At::targets);
  const auto body = [&](const Sums& sums) { add(sums, zk, At::targets, given, results); };
  routine.direct(thresh, std::cref(body));
}

template <class T>
T* if_set(Integer flag, T* array) {
  return *flag == 1 ? array : nullptr;
}

}  // namespace

// NOLINTBEGIN(bugprone-macro-parentheses, readability-identifier-naming)

// Each part of a name stands for some parameters, and for how they are passed on.

#define TYPE_l double
#define TYPE_h Complex
#define TAKES_ZK_l
#define TAKES_ZK_h const Complex *zk,
#define ZK_l nullptr
#define ZK_h zk

#define TAKES_c(T) const T* charge
#define TAKES_d(T) const T* dipvec
#define TAKES_cd(T) TAKES_c(T), TAKES_d(T)
#define STRENGTHS_c {charge, nullptr}
#define STRENGTHS_d {nullptr, dipvec}
#define STRENGTHS_cd {charge, dipvec}

#define GIVES_p(T, at) T* pot##at
#define GIVES_g(T, at) GIVES_p(T, at), T* grad##at
#define GIVES_h(T, at) GIVES_g(T, at), T* hess##at
#define RESULTS_p(at) {pot##at}
#define RESULTS_g(at) {pot##at, grad##at}
#define RESULTS_h(at) {pot##at, grad##at, hess##at}

#define GIVES_AT_s(T, out) GIVES_##out(T, )
#define GIVES_AT_t(T, out) Integer ntarg, const double *targ, GIVES_##out(T, targ)
#define GIVES_AT_st(T, out) GIVES_AT_s(T, out), GIVES_AT_t(T, out)
#define TARGETS_s &no_points, nullptr
#define TARGETS_t ntarg, targ
#define TARGETS_st ntarg, targ
#define RESULTS_AT_s(out) \
  RESULTS_##out(), {}
#define RESULTS_AT_t(out) {}, RESULTS_##out(targ)
#define RESULTS_AT_st(out) RESULTS_##out(), RESULTS_##out(targ)

#define FAST(eq, at, in, out, ending, nd, ...)                                                     \
  void eq##fmm3d_##at##_##in##_##out##ending(__VA_ARGS__, TAKES_ZK_##eq Integer nsource,           \
                                             const double* source, TAKES_##in(TYPE_##eq),          \
                                             GIVES_AT_##at(TYPE_##eq, out), std::int64_t* ier) {   \
    *ier = run_fast<TYPE_##eq>({nd, nsource, source, TARGETS_##at}, *eps, ZK_##eq, STRENGTHS_##in, \
                               RESULTS_AT_##at(out));                                              \
  }

#define FAST_AT(eq, at, in, out)                            \
  FAST(eq, at, in, out, _, &one_density, const double* eps) \
  FAST(eq, at, in, out, _vec_, nd, Integer nd, const double* eps)

#define ROUTINES(eq, in, out)                                                                    \
  FAST_AT(eq, s, in, out)                                                                        \
  FAST_AT(eq, t, in, out)                                                                        \
  FAST_AT(eq, st, in, out)                                                                       \
  void eq##3ddirect##in##out##_(Integer nd, TAKES_ZK_##eq const double* source,                  \
                                TAKES_##in(TYPE_##eq), Integer nsource, const double* targ,      \
                                Integer ntarg, GIVES_##out(TYPE_##eq, ), const double* thresh) { \
    run_direct<TYPE_##eq>({nd, nsource, source, ntarg, targ}, *thresh, ZK_##eq, STRENGTHS_##in,  \
                          RESULTS_##out());                                                      \
  }

#define ALL_STRENGTHS(eq, out) ROUTINES(eq, c, out) ROUTINES(eq, d, out) ROUTINES(eq, cd, out)

extern "C" {

ALL_STRENGTHS(l, p)
ALL_STRENGTHS(l, g)
ALL_STRENGTHS(l, h)
ALL_STRENGTHS(h, p)
ALL_STRENGTHS(h, g)

void stfmm3d_(Integer nd, const double* eps, Integer nsource, const double* source,
              Integer ifstoklet, const double* stoklet, Integer ifstrslet, const double* strslet,
              const double* strsvec, Integer ifrotlet, const double* rotlet, const double* rotvec,
              Integer ifdoublet, const double* doublet, const double* doubvec, Integer ifppreg,
              double* pot, double* pre, double* grad, Integer ntarg, const double* targ,
              Integer ifppregtarg, double* pottarg, double* pretarg, double* gradtarg,
              std::int64_t* ier) {
  Routine routine(nd, nsource, source, *ifppregtarg > 0 ? ntarg : &no_points, targ);
  const auto flow = [&](At at, std::int64_t level, Flow arrays) {
    return Flow{routine.result(arrays.pot, at, 3, level > 0),
                routine.result(arrays.pre, at, 1, level > 1),
                routine.result(arrays.grad, at, 9, level > 2)};
  };
  const Flow at_sources = flow(At::sources, *ifppreg, {pot, pre, grad});
  const Flow at_targets = flow(At::targets, *ifppregtarg, {pottarg, pretarg, gradtarg});
  const StokesStrengths given{if_set(ifstoklet, stoklet),
                              {if_set(ifstrslet, strslet), strsvec},
                              {if_set(ifrotlet, rotlet), rotvec},
                              {if_set(ifdoublet, doublet), doubvec}};
  const auto body = [&](const Sums& sums) {
    add_stokes(sums, At::sources, given, at_sources);
    add_stokes(sums, At::targets, given, at_targets);
  };
  *ier = routine.fast(*eps, std::cref(body));
}

void emfmm3d_(Integer nd, const double* eps, const Complex* zk, Integer ns, const double* source,
              Integer ifh_current, const Complex* h_current, Integer ife_current,
              const Complex* e_current, Integer ife_charge, const Complex* e_charge, Integer nt,
              const double* targets, Integer ifE, Complex* E, Integer ifcurlE, Complex* curlE,
              Integer ifdivE, Complex* divE, std::int64_t* ier) {
  Routine routine(nd, ns, source, nt, targets);
  const ElectricField results{routine.result(if_set(ifE, E), At::targets, 3),
                              routine.result(if_set(ifcurlE, curlE), At::targets, 3),
                              routine.result(if_set(ifdivE, divE), At::targets, 1)};
  const Currents given{if_set(ifh_current, h_current), if_set(ife_current, e_current),
                       if_set(ife_charge, e_charge)};
  const auto body = [&](const Sums& sums) { add_maxwell(sums, *zk, given, results); };
  *ier = routine.fast(*eps, std::cref(body));
}

}  // extern "C"

// NOLINTEND(bugprone-macro-parentheses, readability-identifier-naming)

}  // namespace farfold::fmm3d
