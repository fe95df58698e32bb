// Points to locals without leaving the GPU, and a kernel of your own that reads the lists.

#include <thrust/device_vector.h>

#include <array>
#include <cmath>
#include <cstdio>
#include <exception>
#include <farfold/cuda/views.hpp>
#include <farfold/farfold.hpp>
#include <random>
#include <vector>

using namespace farfold;

/// Adds up the points in each cell's list.
__global__ void count_far_points(InteractionView lists, const OctreeNode* cells, int* counts) {
  const int target = blockIdx.x * blockDim.x + threadIdx.x;
  if (target >= lists.target_count()) return;
  for (int slot = 0; slot < slot_count; ++slot) {
    const int source = lists.source_in_slot(target, slot);
    if (source >= 0) counts[target] += cells[source].point_count;
  }
}

/// Puts each cell's whole charge on one of its nodes.
__global__ void lump_charges(const OctreeNode* cells, int nodes, float* multipoles) {
  multipoles[blockIdx.x * nodes] = static_cast<float>(cells[blockIdx.x].point_count);
}

int main() try {
  if (Device::cuda_count() == 0) {
    std::puts("no GPU");
    return 77;
  }
  std::mt19937 random;
  std::normal_distribution<float> normal;
  std::vector<std::array<float, 3>> host_points(100000);
  for (auto& point : host_points) point = {normal(random), normal(random), normal(random)};

  // The tree and the lists are built where their input is.
  const thrust::device_vector<std::array<float, 3>> points = host_points;
  const Octree tree(points, {.leaf_size = 64});
  const auto lists = Interactions::from_cells(tree.cells());
  const auto cells = static_cast<int>(lists.target_count());

  // With K = 1, a local is the number of points in the cell's list.
  const Kernel one([](double, double, double) { return 1.0; },
                   {.homogeneity = 0, .parity = {Parity::even, Parity::even, Parity::even}});
  const Operators operators(one, tree.root_width(), {.order = 4, .tolerance = 1e-5});
  const int nodes = operators.nodes();
  M2L<float> m2l(Device::cuda(), operators, lists);

  thrust::device_vector<float> multipoles(cells * nodes);
  thrust::device_vector<float> locals(cells * nodes);
  thrust::device_vector<int> counts(cells);
  lump_charges<<<cells, 1>>>(tree.nodes().data(), nodes, multipoles.data().get());
  m2l.apply(multipoles, locals);
  count_far_points<<<cells / 128 + 1, 128>>>(InteractionView(lists), tree.nodes().data(),
                                             counts.data().get());

  const int last = cells - 1;
  const float local = locals[last * nodes];
  const int count = counts[last];
  std::printf("%d cells; the last sees %.1f points by M2L, and %d by count\n", cells, local, count);
  return count > 0 && std::abs(local / count - 1) < 1e-4 ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
