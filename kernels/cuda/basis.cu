#include "cuda/compress.cuh"
#include "cuda/expand.cuh"
#include "cuda/launch.cuh"

namespace farfold::detail::gpu {

namespace {

/// How far the L2 cache fetches ahead of a block, or 0. Only wide tiles of doubles gain by it.
template <class Real>
int rows_ahead(const BasisPanel<Real>& panel, int values) {
  constexpr int bytes = 3 << 20;
  if (sizeof(Real) == 4 || panel.shape != BasisShape::wide) return 0;
  return bytes / (8 * values * sizeof(Real));
}

}  // namespace

template <class Real>
void compress(const BasisPanel<Real>& panel, const Compression<Real>& job, Stream stream) {
  with_basis_tile<CompressTiles<Real>>(panel.shape, [&]<class Tile>(Tile) {
    launch(job.early, compress_kernel<Real, Tile>, ceil_div(job.modes.lead.rows, Tile::cells / 8),
           Tile::threads, compress_bytes<Real, Tile>(panel.tiles), stream, panel, job,
           rows_ahead(panel, job.multipoles.length));
  });
}

template <class Real>
void expand(const BasisPanel<Real>& panel, const Expansion<Real>& job, Stream stream) {
  with_basis_tile<ExpandTiles<Real>>(panel.shape, [&]<class Tile>(Tile) {
    launch(job.early, expand_kernel<Real, Tile>, ceil_div(job.modes.lead.rows, Tile::cells / 8),
           Tile::threads, expand_bytes<Real, Tile>(panel.tiles), stream, panel, job,
           rows_ahead(panel, job.locals.length));
  });
}

template void compress(const BasisPanel<float>&, const Compression<float>&, Stream);
template void compress(const BasisPanel<double>&, const Compression<double>&, Stream);
template void expand(const BasisPanel<float>&, const Expansion<float>&, Stream);
template void expand(const BasisPanel<double>&, const Expansion<double>&, Stream);

}  // namespace farfold::detail::gpu
