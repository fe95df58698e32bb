// The folded product on sm_90a. A block streams its operators through a ring in shared memory, from
// where all its warps take them. In half precision the tensor cores read them for four warps at
// once.

#include "cuda/folded_warp.cuh"
#include "cuda/hopper.cuh"

namespace farfold::detail::gpu {

/// Holds the operators of 26 terms, or of half as many, so that each term's place is a constant.
template <class T, class Tile>
struct Ring {
  static constexpr int stages = 4;
  static constexpr int term_weights = Tile::columns * warp_size;
  static constexpr int laps = Tile::columns <= 6 ? 1 : 2;  ///< for 26 terms
  static constexpr int terms = term_count / laps;

  /// The first term of a stage. Both count on into the next lap.
  FARFOLD_HOST_DEVICE static constexpr int begin(int stage) { return stage * terms / stages; }

  alignas(128) Weights<T> weights[terms * term_weights];
  PhaseBarrier filled[stages];
  PhaseBarrier emptied[stages];
};

/// The first warp refills a stage when it begins the second one after it, so it seldom has to wait
/// for the others. No group of terms may therefore touch three stages.
template <class T, class Tile>
class StreamedFeed {
 public:
  using Stages = Ring<T, Tile>;

  /// The block's threads construct their feeds together. `stream` has `rounds` times 26 terms.
  FARFOLD_INLINE StreamedFeed(Stages& ring, const Weights<T>* stream, unsigned rounds)
      : ring_(ring), stream_(stream), rounds_(rounds) {
    if (threadIdx.x == 0) {
#pragma unroll
      for (int stage = 0; stage < stages; ++stage) {
        ring_.filled[stage].initialise(1);
        ring_.emptied[stage].initialise(blockDim.x / warp_size);
      }
      fence_before_copies();
#pragma unroll
      for (int stage = 0; stage < lead; ++stage) fill(stage);
    }
    __syncthreads();
  }

  template <int index>
  FARFOLD_INLINE void add(WarpSums<T, Tile> (&sums)[Tile::planes],
                          const Rows<T> (&terms)[Tile::planes][1], int, int, auto meanwhile) {
    constexpr TermGroup group = term_group(Tile::planes, index);
    if constexpr (is_half<T>) {
      uint4 halves[Tile::planes][2];
      for_each_in<index>([&](int m, int term) {
        const auto upper = bits_as<uint4>(terms[m][0].upper);
        const auto lower = bits_as<uint4>(terms[m][0].lower);
        pin(halves[m][0] = {upper.x, lower.x, upper.y, lower.y});
        pin(halves[m][1] = {upper.z, lower.z, upper.w, lower.w});
        acquire(term);
      });
      begin_products();
      for (int h = 0; h < 2; ++h) {
        for_each_in<index>([&](int m, int term) { start_product(sums[m], halves[m][h], term, h); });
      }
      end_products();
      meanwhile();
      wait_for_products();
      for_each_in<index>([&](int, int term) { release(term); });
    } else {
      meanwhile();
      for_each_in<index>([&](int m, int term) {
        acquire(term);
#pragma unroll
        for (int c = 0; c < Tile::columns; ++c) {
          multiply_add(sums[m].sums[0][c], terms[m][0],
                       weights_of(term)[c * warp_size + lane_id()]);
        }
        release(term);
      });
    }
    if (group.first + group.terms == term_count) ++round_;
  }

 private:
  static constexpr int stages = Stages::stages;
  static constexpr int round_stages = stages * Stages::laps;
  static constexpr int lead = stages - 2;  ///< the copies run this many stages ahead

  /// Calls `visit(m, term)` for each term of a group.
  template <int index>
  FARFOLD_INLINE static void for_each_in(auto visit) {
    constexpr TermGroup group = term_group(Tile::planes, index);
    int term = group.first;
#pragma unroll
    for (int m = 0; m < Tile::planes; ++m) {
      if ((m & ~group.axes) == 0) visit(m, term++);
    }
  }

  FARFOLD_INLINE Weights<T>* weights_of(int term) const {
    return ring_.weights + term % Stages::terms * Stages::term_weights;
  }

  /// Stages count from the start of this round.
  FARFOLD_INLINE unsigned phase(int stage) const { return round_ * Stages::laps + stage / stages; }

  FARFOLD_INLINE void fill(int stage) {
    const int first = Stages::begin(stage);
    ring_.filled[stage % stages].arrive_with_copy(
        weights_of(first), stream_ + (round_ * term_count + first) * Stages::term_weights,
        (Stages::begin(stage + 1) - first) * Stages::term_weights * sizeof(Weights<T>));
  }

  FARFOLD_INLINE void acquire(int term) {
#pragma unroll
    for (int stage = 0; stage < round_stages; ++stage) {
      if (term != Stages::begin(stage)) continue;
      const int next = stage + lead;
      if (threadIdx.x == 0 && (next < round_stages || round_ + 1 < rounds_)) {
        // The phase before the first counts as ended.
        ring_.emptied[next % stages].wait(phase(next) - 1);
        fill(next);
      }
      __syncwarp();
      ring_.filled[stage % stages].wait(phase(stage));
    }
  }

  FARFOLD_INLINE void release(int term) {
#pragma unroll
    for (int stage = 0; stage < round_stages; ++stage) {
      if (term + 1 != Stages::begin(stage + 1)) continue;
      if (!is_half<T>) fence_before_copies();  // the tensor cores' own reads have been waited for
      __syncwarp();
      if (lane_id() == 0) ring_.emptied[stage % stages].arrive();
    }
  }

  /// Starts on one half of a chunk.
  FARFOLD_INLINE void start_product(WarpSums<T, Tile>& sums, uint4 rows, int term, int half) const {
    const std::uint64_t first = describe_columns(shared_address(ring_.weights)) +
                                term % Stages::terms * Stages::term_weights;
#pragma unroll
    for (int c = 0; c < Tile::columns; c += 8) {
      const std::uint64_t columns = first + c * warp_size + half * warp_size / 2;
      if (c + 8 <= Tile::columns) {
        start_product_64(&sums.sums[0][c], rows, columns);
      } else {
        start_product_32(&sums.sums[0][c], rows, columns);
      }
    }
  }

  Stages& ring_;
  const Weights<T>* stream_;
  unsigned rounds_;
  unsigned round_ = 0;
};

template <class T, class Tile>
__global__ void __launch_bounds__(Tile::warps* warp_size, Tile::blocks)
    streamed_kernel(const __grid_constant__ Product<T> product) {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
  static_assert(Tile::rows == 1 && Tile::warps % 4 == 0);
  Ring<T, Tile>* const ring = dynamic_shared<Ring<T, Tile>>();
  Neighbours<T, Tile>& neighbours = reinterpret_cast<Neighbours<T, Tile>*>(ring + 1)[warp_id()];
  const Assignment<T, Tile> work(product.targets);
  const int rounds = Tile::planes * product.sources.chunks;
  const std::int64_t part = work.panel * work.plane_groups + work.plane_group;
  StreamedFeed<T, Tile> feed(
      *ring, product.stream + part * rounds * term_count * ring->term_weights, rounds);
  link_neighbours(product, work, neighbours);
  FoldedWarp<T, Tile, StreamedFeed<T, Tile>>{product, work, neighbours, feed}.run();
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

template <class T>
void multiply_streamed(const Product<T>& product, Stream stream) {
  const int multiprocessors = device_attribute(cudaDevAttrMultiProcessorCount);
  with_best_tile(typename Tiles<T>::Streamed{}, product.targets.count(), [&]<class Tile>(Tile) {
    const auto blocks = [&](int warps) {
      return Assignment<T, Tile>::blocks(product.targets, warps);
    };
    const auto waves = [&](int warps) { return ceil_div(blocks(warps), multiprocessors); };
    // The fewest warps that take no more waves of blocks, so that small levels spread out.
    int warps = Tile::warps;
    while (warps > 4 && waves(warps - 4) == waves(Tile::warps)) warps -= 4;
    launch(product.overlap != Overlap::none, streamed_kernel<T, Tile>, blocks(warps),
           warps * warp_size, sizeof(Ring<T, Tile>) + warps * sizeof(Neighbours<T, Tile>), stream,
           product);
  });
}

template void multiply_streamed(const Product<Half>&, Stream);
template void multiply_streamed(const Product<float>&, Stream);
template void multiply_streamed(const Product<double>&, Stream);

}  // namespace farfold::detail::gpu
