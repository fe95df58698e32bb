#pragma once

// The engines of the dense methods. They ignore `DenseOperators::factor`: a `LevelRun` brings its
// own. The device is current, and a `blas` must outlive its engine.

#include <memory>

#include "farfold/operators.hpp"
#include "m2l/dense/blas.hpp"
#include "m2l/engine.hpp"

namespace farfold::detail {

/// `operators` are on the host, whatever the device of the lists that it is bound to.
template <class Real>
std::unique_ptr<Engine<Real>> make_reference_engine(const DenseOperators<double>& operators);

/// Stacks `operators` by octant, and waits for `stream`.
template <class Real>
std::unique_ptr<Engine<Real>> make_gemv_engine(const Device& device,
                                               const DenseOperators<Real>& operators,
                                               Blas<Real>& blas, Stream stream);

template <class Real>
std::unique_ptr<Engine<Real>> make_gemv_batched_engine(const Device& device,
                                                       const DenseOperators<Real>& operators,
                                                       Blas<Real>& blas);

}  // namespace farfold::detail
