#pragma once

#include <cublas_v2.h>
#include <cuda_runtime_api.h>

#include <cstddef>
#include <memory>
#include <string_view>
#include <utility>

#include "core/buffer.hpp"
#include "core/cuda_libraries.hpp"
#include "core/fail.hpp"
#include "core/runtime.hpp"
#include "m2l/dense/blas.hpp"

namespace farfold::detail {

inline void check_cublas(cublasStatus_t status, std::string_view doing) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  fail(status == CUBLAS_STATUS_ALLOC_FAILED ? ErrorCode::out_of_memory : ErrorCode::device_failure,
       "cuBLAS failed while ", doing, ": ", FARFOLD_FROM(cublas, cublasGetStatusString)(status));
}

/// Destroys a handle on its own device. `DeviceScope` would throw after a fault of the device.
struct DestroyHandle {
  int device;
  decltype(&cublasDestroy) destroy = FARFOLD_FROM(cublas, cublasDestroy);

  void operator()(cublasHandle_t handle) const noexcept {
    if (runtime::is_inherited()) return;
    int current = device;
    cudaGetDevice(&current);
    cudaSetDevice(device);
    destroy(handle);
    cudaSetDevice(current);
  }
};

/// The handle keeps its default math mode: no TF32, and no alignment beyond that of `Real`.
template <class Real>
class Cublas final : public Blas<Real> {
 public:
  explicit Cublas(const Device& device)
      : workspace_(device, workspace_bytes + workspace_alignment, "the workspace of cuBLAS"),
        handle_(nullptr, {device.index()}) {
    const DeviceScope scope(device);
    cublasHandle_t handle = nullptr;
    check_cublas(FARFOLD_FROM(cublas, cublasCreate)(&handle), "creating a handle");
    handle_.reset(handle);
  }

  void gemv(const GemvShape& shape, std::span<const Gemv<Real>> products, Stream stream) override {
    const auto routine = std::get<in_double>(
        std::pair(FARFOLD_FROM(cublas, cublasSgemv), FARFOLD_FROM(cublas, cublasDgemv)));
    use(stream);
    for (const auto& [a, x, y] : products) {
      check_cublas(routine(handle_.get(), operation(shape), shape.m(), shape.n(), &one, a,
                           shape.lda(), x, 1, &one, y, 1),
                   "running gemv");
    }
  }

  void gemv_batched(const GemvShape& shape, const ProductBatch<Real>& batch,
                    Stream stream) override {
    const auto routine = std::get<in_double>(std::pair(FARFOLD_FROM(cublas, cublasSgemvBatched),
                                                       FARFOLD_FROM(cublas, cublasDgemvBatched)));
    use(stream);
    check_cublas(routine(handle_.get(), operation(shape), shape.m(), shape.n(), &one, batch.a,
                         shape.lda(), batch.x, 1, &one, batch.y, 1, batch.count),
                 "running gemvBatched");
  }

 private:
  static constexpr Real one = 1;
  static constexpr bool in_double = std::same_as<Real, double>;
  /// With a workspace of ours cuBLAS allocates nothing, also while a graph captures it.
  static constexpr std::size_t workspace_bytes = std::size_t{4} << 20;
  static constexpr std::size_t workspace_alignment = 256;

  static cublasOperation_t operation(const GemvShape& shape) {
    return shape.transposed() ? CUBLAS_OP_T : CUBLAS_OP_N;
  }

  /// Setting the stream drops the workspace, so the two go together.
  void use(Stream stream) {
    void* start = workspace_.data();
    std::size_t room = workspace_.bytes();
    std::align(workspace_alignment, workspace_bytes, start, room);
    check_cublas(FARFOLD_FROM(cublas, cublasSetStream)(handle_.get(), stream.handle()),
                 "setting the stream");
    check_cublas(FARFOLD_FROM(cublas, cublasSetWorkspace)(handle_.get(), start, workspace_bytes),
                 "setting the workspace");
  }

  Buffer<std::byte> workspace_;
  std::unique_ptr<cublasContext, DestroyHandle> handle_;
};

}  // namespace farfold::detail
