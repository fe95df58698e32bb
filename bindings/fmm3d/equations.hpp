// FMM3D's four equations in terms of farfold's kernels (docs/switching.md). Arrays have FMM3D's
// names and layouts, and a null one is left out. Each function adds to its results.

#pragma once

#include "sums.hpp"

namespace farfold::fmm3d {

template <class T>
struct Strengths {
  const T* charge;
  const T* dipvec;
};

template <class T>
struct Potentials {
  T* pot = nullptr;
  T* grad = nullptr;
  T* hess = nullptr;
};

void add_laplace(const Sums& sums, At at, Strengths<double> given, Potentials<double> results);
void add_helmholtz(const Sums& sums, Complex zk, At at, Strengths<Complex> given,
                   Potentials<Complex> results);

struct StokesStrengths {
  /// Densities and their orientations.
  struct Oriented {
    const double *mu, *nu;
  };

  const double* stoklet;
  Oriented stresslet, rotlet, doublet;
};

struct Flow {
  double *pot, *pre, *grad;
};

void add_stokes(const Sums& sums, At at, const StokesStrengths& given, Flow results);

struct Currents {
  const Complex *h_current, *e_current, *e_charge;
};

struct ElectricField {
  Complex *field, *curl, *divergence;
};

/// At the targets.
void add_maxwell(const Sums& sums, Complex zk, Currents given, ElectricField results);

}  // namespace farfold::fmm3d
