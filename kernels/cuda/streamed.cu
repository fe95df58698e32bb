// The folded product in half precision on sm_90a. A block streams its operators through a ring in
// shared memory, where the tensor cores read them for four warps at once.

#include "cuda/folded_warp.cuh"
#include "cuda/hopper.cuh"

namespace farfold::detail::gpu {

template <class Tile>
struct Ring {
  static constexpr int stages = ring_stages;
  static constexpr int term_weights = Tile::columns * warp_size;
  static constexpr int stage_terms = ring_stage_terms<Tile>;
  static constexpr int stage_weights = stage_terms * term_weights;

  alignas(128) Weights<Half> weights[stages][stage_weights];
  CopyBarrier filled[stages];
  unsigned readers_done[stages];
};

/// No warp ever waits for a free stage: the last one to finish with a stage refills it.
template <class Tile>
class StreamedFeed {
 public:
  /// The block's threads construct their feeds together.
  FARFOLD_INLINE StreamedFeed(Ring<Tile>& ring, const Weights<Half>* stream, int terms)
      : ring_(ring), stream_(stream), loads_(terms / stage_terms) {
    for (int stage = 0; stage < stages && threadIdx.x == 0; ++stage) {
      ring_.readers_done[stage] = 0;
      ring_.filled[stage].initialise();
      fill(stage);
    }
    __syncthreads();
  }

  FARFOLD_INLINE void add(WarpSums<Half, Tile>& sums, const Rows<Half> (&rows)[1], int, int) {
    const unsigned load = term_ / stage_terms;
    const unsigned place = term_++ % stage_terms;
    if (place == 0) {
      if (load != 0) release(load - 1);
      ring_.filled[load % stages].wait(load / stages);
    }
    start_products(sums, rows[0], &ring_.weights[load % stages][place * Ring<Tile>::term_weights]);
  }

 private:
  static constexpr int stages = Ring<Tile>::stages;
  static constexpr int stage_terms = Ring<Tile>::stage_terms;

  FARFOLD_INLINE void fill(unsigned load) {
    if (load >= loads_) return;
    auto& stage = ring_.weights[load % stages];
    ring_.filled[load % stages].start_copy(stage, stream_ + load * Ring<Tile>::stage_weights,
                                           sizeof(stage));
  }

  FARFOLD_INLINE void release(unsigned load) {
    constexpr unsigned last = Tile::warps - 1;
    if (lane_id() == 0 && atomicInc(&ring_.readers_done[load % stages], last) == last) {
      fill(load + stages);
    }
    __syncwarp();
  }

  FARFOLD_INLINE static void start_products(WarpSums<Half, Tile>& sums, const Rows<Half>& rows,
                                            const Weights<Half>* weights) {
    const auto upper = bits_as<uint4>(rows.upper);
    const auto lower = bits_as<uint4>(rows.lower);
    uint4 halves[2] = {{upper.x, lower.x, upper.y, lower.y}, {upper.z, lower.z, upper.w, lower.w}};
    pin(halves[0]);
    pin(halves[1]);
    const std::uint64_t first = describe_columns(shared_address(weights));
    begin_products();
#pragma unroll
    for (int h = 0; h < 2; ++h) {
#pragma unroll
      for (int c = 0; c < Tile::columns; c += 8) {
        const std::uint64_t columns = first + c * warp_size + h * warp_size / 2;
        if (c + 8 <= Tile::columns) {
          start_product_64(&sums.sums[0][c], halves[h], columns);
        } else {
          start_product_32(&sums.sums[0][c], halves[h], columns);
        }
      }
    }
    end_products();
    wait_for_products();
  }

  Ring<Tile>& ring_;
  const Weights<Half>* stream_;
  unsigned loads_;
  unsigned term_ = 0;
};

template <class Tile>
__global__ void __launch_bounds__(Tile::warps* warp_size, Tile::blocks)
    streamed_kernel(const __grid_constant__ Product<Half> product) {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
  static_assert(Tile::rows == 1 && Tile::warps % 4 == 0);
  __shared__ Neighbours<Tile> neighbours[Tile::warps];
  const Assignment<Half, Tile> work(product.targets);
  const int terms = term_count * Tile::planes * product.sources.chunks;
  const std::int64_t part = work.panel * work.plane_groups + work.plane_group;
  StreamedFeed<Tile> feed(*dynamic_shared<Ring<Tile>>(),
                          product.stream + part * terms * Ring<Tile>::term_weights, terms);
  link_neighbours(product, work, neighbours[warp_id()]);
  FoldedWarp<Half, Tile, StreamedFeed<Tile>>{product, work, neighbours[warp_id()], feed}.run();
#endif
}

namespace {

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
__device__ bool built_for_streaming = true;
#else
__device__ bool built_for_streaming = false;
#endif

}  // namespace

bool can_stream() {
  bool answer = false;
  check_cuda(cudaMemcpyFromSymbol(&answer, built_for_streaming, sizeof(answer)), "loading kernels");
  return answer;
}

void multiply_streamed(const Product<Half>& product, Stream stream) {
  with_best_tile(Tiles<Half>::Streamed{}, product.targets.count(), [&]<class Tile>(Tile) {
    launch(streamed_kernel<Tile>, Assignment<Half, Tile>::blocks(product.targets),
           Tile::warps * warp_size, sizeof(Ring<Tile>), stream, product);
  });
}

}  // namespace farfold::detail::gpu
