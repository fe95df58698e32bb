// `Method::folded` and `Method::gemm` on the CPU: compress the sources, multiply, expand the
// targets.

#include <algorithm>
#include <vector>

#include "cpu/gemm.hpp"
#include "folding.hpp"
#include "m2l/engine.hpp"

namespace farfold::detail {
namespace {

constexpr int max_nodes = 14 * 14 * 14;

template <class Real>
class CompressedEngine final : public Engine<Real> {
 public:
  explicit CompressedEngine(const CompressedRequest& request)
      : set(request.set), folded(request.folded), basis(std::size_t{1} * set->nodes * set->rank) {
    if (folded) terms = fold(*set, set->rank);
    for (int a = 0; a < set->rank; ++a) {
      for (int m = 0; m < set->nodes; ++m) {
        basis[m * set->rank + a] = set->source_basis[a * set->nodes + m];
      }
    }
  }

  [[nodiscard]] int rank() const override { return set->rank; }
  [[nodiscard]] std::unique_ptr<Pass<Real>> bind(const LevelRun& run, Stream) const override;

  std::shared_ptr<const OperatorSet> set;
  bool folded;
  std::vector<double> basis, terms;
};

template <class Real>
class CompressedPass final : public Pass<Real> {
 public:
  CompressedPass(const CompressedEngine<Real>& engine, const LevelRun& run)
      : engine_(engine), set_(*engine.set), run_(run), lists_(run.interactions.arrays()) {}

  [[nodiscard]] std::size_t scratch_bytes() const override {
    return sizeof(double) * 8 * set_.rank * (run_.source_end - run_.source_begin);
  }

  void run(const Operands<Real>& operands, std::byte* scratch, Stream) override {
    sources_ = reinterpret_cast<double*>(scratch);
#pragma omp parallel for schedule(dynamic)
    for (int family = run_.source_begin; family < run_.source_end; ++family) {
      compress(family, operands.multipoles);
    }
#pragma omp parallel for schedule(dynamic)
    for (int family = run_.target_begin; family < run_.target_end; ++family) {
      double modes[8 * max_nodes];
      std::fill_n(modes, 8 * set_.rank, 0.0);
      if (engine_.folded) {
        multiply_folded(family, modes);
      } else {
        multiply_listed(family, modes);
      }
      expand(family, modes, operands);
    }
  }

 private:
  [[nodiscard]] double* source(std::int64_t seat) const {
    return sources_ + (seat - 8 * std::int64_t{run_.source_begin}) * set_.rank;
  }

  void add_product(const double* x, const double* matrix, std::int64_t stride, double* y) const {
    for (int a = 0; a < set_.rank; ++a) {
      for (int b = 0; b < set_.rank; ++b) y[b] += x[a] * matrix[a * stride + b];
    }
  }

  void compress(int family, const Real* multipoles) const {
    const int k = set_.rank;
    double* const x = source(8 * family);
    double nodal[8 * max_nodes];
    for (int o = 0; o < 8; ++o) {
      const std::int64_t cell = lists_.source_cells[8 * family + o];
      for (int m = 0; m < set_.nodes; ++m) {
        nodal[o * set_.nodes + m] = cell < 0 ? 0 : multipoles[cell * set_.nodes + m];
      }
    }
    cpu::gemm(8, k, set_.nodes, nodal, set_.nodes, engine_.basis.data(), k, x, k);
    for (int a = 0; engine_.folded && a < k; ++a) {
      double v[8];
      for (int o = 0; o < 8; ++o) v[o] = x[o * k + a];
      hadamard(v);
      for (int j = 0; j < 8; ++j) x[j * k + a] = v[j ^ set_.mode_parity[a]];
    }
  }

  void multiply_listed(int family, double* y) const {
    for (int o = 0; o < 8; ++o) {
      for (std::int64_t offset = 0; offset < offset_count; ++offset) {
        const std::int32_t seat = lists_.source_seat(8 * family + o, static_cast<int>(offset));
        if (seat < 0) continue;
        add_product(source(seat), &set_.matrices[offset * set_.modes * set_.modes], set_.modes,
                    y + o * set_.rank);
      }
    }
  }

  void multiply_folded(int family, double* y) const {
    const std::int64_t k = set_.rank;
    for (int axes = 1; axes < 8; ++axes) {
      for (int odd = 0; odd < 8; ++odd) {
        for (int i = 0; (odd & ~axes) == 0 && i < 8; ++i) {
          double sum[max_nodes];
          std::fill_n(sum, k, 0.0);
          for (int s = 0; s < 8; ++s) {
            if ((s & ~axes) != 0) continue;
            const int neighbour = lists_.neighbours[27L * family + neighbour_index(axes, s)];
            if (neighbour < 0) continue;
            const double* x = source(8 * neighbour + (i ^ odd));
            for (int a = 0; a < k; ++a) sum[a] += sign_flips(s, odd) ? -x[a] : x[a];
          }
          add_product(sum, &engine_.terms[(i * term_count + term_index(axes, odd)) * k * k], k,
                      y + i * k);
        }
      }
    }
    for (int b = 0; b < k; ++b) {
      double v[8];
      for (int i = 0; i < 8; ++i) v[i ^ set_.mode_parity[b] ^ set_.kernel_parity] = y[i * k + b];
      hadamard(v);
      for (int o = 0; o < 8; ++o) y[o * k + b] = v[o];
    }
  }

  void expand(int family, const double* y, const Operands<Real>& operands) const {
    const int nodes = set_.nodes;
    double nodal[8 * max_nodes];
    cpu::gemm(8, nodes, set_.rank, y, set_.rank, set_.target_basis.data(), nodes, nodal, nodes);
    const double factor = operands.scale * run_.factors[lists_.levels[family]];
    for (int o = 0; o < 8; ++o) {
      const std::int64_t cell = lists_.target_cells[8 * family + o];
      for (int l = 0; cell >= 0 && l < nodes; ++l) {
        Real& local = operands.locals[cell * nodes + l];
        local = static_cast<Real>((operands.overwrite ? 0 : local) + factor * nodal[o * nodes + l]);
      }
    }
  }

  const CompressedEngine<Real>& engine_;
  const OperatorSet& set_;
  LevelRun run_;
  InteractionArrays lists_;
  double* sources_ = nullptr;
};

template <class Real>
std::unique_ptr<Pass<Real>> CompressedEngine<Real>::bind(const LevelRun& run, Stream) const {
  return std::make_unique<CompressedPass<Real>>(*this, run);
}

}  // namespace

template <class Real>
std::unique_ptr<Engine<Real>> make_cpu_compressed_engine(const CompressedRequest& request) {
  return std::make_unique<CompressedEngine<Real>>(request);
}

template std::unique_ptr<Engine<float>> make_cpu_compressed_engine(const CompressedRequest&);
template std::unique_ptr<Engine<double>> make_cpu_compressed_engine(const CompressedRequest&);

bool cpu_prefers_folding(std::int64_t target_families, std::int64_t pairs) {
  return pairs > 8 * term_count * target_families;
}

}  // namespace farfold::detail
