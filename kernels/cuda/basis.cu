#include "cuda/compress.cuh"
#include "cuda/expand.cuh"
#include "cuda/launch.cuh"

namespace farfold::detail::gpu {

template <class Real>
void compress(const BasisPanel<Real>& panel, const Compression<Real>& job, Stream stream) {
  with_basis_tile<Real>(panel.nodes, [&]<class Tile>(Tile) {
    launch(compress_kernel<Real, Tile>, ceil_div(job.modes.lead.rows, Tile::cells / 8),
           basis_threads, shared_bytes<Real, Tile>(), stream, panel, job);
  });
}

template <class Real>
void expand(const BasisPanel<Real>& panel, const Expansion<Real>& job, Stream stream) {
  with_basis_tile<Real>(panel.nodes, [&]<class Tile>(Tile) {
    launch(expand_kernel<Real, Tile>, ceil_div(job.modes.lead.rows, Tile::cells / 8), basis_threads,
           shared_bytes<Real, Tile>(panel.tiles), stream, panel, job);
  });
}

template void compress(const BasisPanel<float>&, const Compression<float>&, Stream);
template void compress(const BasisPanel<double>&, const Compression<double>&, Stream);
template void expand(const BasisPanel<float>&, const Expansion<float>&, Stream);
template void expand(const BasisPanel<double>&, const Expansion<double>&, Stream);

}  // namespace farfold::detail::gpu
