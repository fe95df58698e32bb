#include "cuda/compress.cuh"
#include "cuda/expand.cuh"

namespace farfold::detail::gpu {

template <class Real>
void compress(const BasisPanel<Real>& panel, const Compression<Real>& job, Stream stream) {
  with_basis_tile<Real>(panel.nodes,
                        [&]<class Tile>(Tile) { launch_compress<Tile>(panel, job, stream); });
}

template <class Real>
void expand(const BasisPanel<Real>& panel, const Expansion<Real>& job, Stream stream) {
  with_basis_tile<Real>(panel.nodes,
                        [&]<class Tile>(Tile) { launch_expand<Tile>(panel, job, stream); });
}

template void compress(const BasisPanel<float>&, const Compression<float>&, Stream);
template void compress(const BasisPanel<double>&, const Compression<double>&, Stream);
template void expand(const BasisPanel<float>&, const Expansion<float>&, Stream);
template void expand(const BasisPanel<double>&, const Expansion<double>&, Stream);

}  // namespace farfold::detail::gpu
