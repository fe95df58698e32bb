#include <cublas_v2.h>
#include <cuda_runtime_api.h>

#include <cstddef>
#include <memory>
#include <string_view>

#include "core/buffer.hpp"
#include "core/fail.hpp"
#include "core/runtime.hpp"
#include "m2l/dense/blas.hpp"

namespace farfold::detail {
namespace {

/// With a workspace of ours cuBLAS allocates nothing, also while a graph captures it.
constexpr std::size_t workspace_bytes = std::size_t{4} << 20;
constexpr std::size_t workspace_alignment = 256;

template <class Real>
struct Routines;

template <>
struct Routines<float> {
  static constexpr auto gemv = cublasSgemv;
  static constexpr auto gemv_batched = cublasSgemvBatched;
};

template <>
struct Routines<double> {
  static constexpr auto gemv = cublasDgemv;
  static constexpr auto gemv_batched = cublasDgemvBatched;
};

void check_cublas(cublasStatus_t status, std::string_view doing) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  fail(status == CUBLAS_STATUS_ALLOC_FAILED ? ErrorCode::out_of_memory : ErrorCode::device_failure,
       "cuBLAS failed while ", doing, ": ", cublasGetStatusString(status));
}

cublasOperation_t operation(const GemvShape& shape) {
  return shape.transposed() ? CUBLAS_OP_T : CUBLAS_OP_N;
}

/// Destroys a handle on its own device. `DeviceScope` would throw after a fault of the device.
struct DestroyHandle {
  int device;

  void operator()(cublasHandle_t handle) const noexcept {
    if (runtime::is_inherited()) return;
    int current = device;
    cudaGetDevice(&current);
    cudaSetDevice(device);
    cublasDestroy(handle);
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
    check_cublas(cublasCreate(&handle), "creating a handle");
    handle_.reset(handle);
  }

  void gemv(const GemvShape& shape, std::span<const Product<Real>> products,
            Stream stream) override {
    use(stream);
    for (const auto& [a, x, y] : products) {
      check_cublas(Routines<Real>::gemv(handle_.get(), operation(shape), shape.m(), shape.n(), &one,
                                        a, shape.lda(), x, 1, &one, y, 1),
                   "running gemv");
    }
  }

  void gemv_batched(const GemvShape& shape, const ProductBatch<Real>& batch,
                    Stream stream) override {
    use(stream);
    check_cublas(Routines<Real>::gemv_batched(handle_.get(), operation(shape), shape.m(), shape.n(),
                                              &one, batch.a, shape.lda(), batch.x, 1, &one, batch.y,
                                              1, batch.count),
                 "running gemvBatched");
  }

 private:
  static constexpr Real one = 1;

  /// Setting the stream drops the workspace, so the two go together.
  void use(Stream stream) {
    void* start = workspace_.data();
    std::size_t room = workspace_.bytes();
    std::align(workspace_alignment, workspace_bytes, start, room);
    check_cublas(cublasSetStream(handle_.get(), stream.handle()), "setting the stream");
    check_cublas(cublasSetWorkspace(handle_.get(), start, workspace_bytes),
                 "setting the workspace");
  }

  Buffer<std::byte> workspace_;
  std::unique_ptr<cublasContext, DestroyHandle> handle_;
};

}  // namespace

template <class Real>
std::unique_ptr<Blas<Real>> make_cublas(const Device& device) {
  return std::make_unique<Cublas<Real>>(device);
}

template std::unique_ptr<Blas<float>> make_cublas(const Device&);
template std::unique_ptr<Blas<double>> make_cublas(const Device&);

}  // namespace farfold::detail
