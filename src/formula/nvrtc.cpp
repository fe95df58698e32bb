#include "formula/nvrtc.hpp"

#include <nvrtc.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <future>
#include <map>
#include <memory>
#include <mutex>
#include <utility>

#include "core/cuda_check.hpp"
#include "core/cuda_libraries.hpp"
#include "core/interrupt.hpp"
#include "core/memory.hpp"
#include "core/nvtx_range.hpp"
#include "farfold/p2p/tile.hpp"
#include "formula/source.hpp"

namespace farfold::detail {
namespace {

struct Header {
  const char* name;
  const char* text;
};

constexpr Header headers[] = {
#include "direct_headers.inc"
};

/// The registers that a lane's targets and sums may take, of 255.
constexpr int held_registers = 160;
/// The steps that the inner loop may take for all of a lane's targets.
constexpr int held_steps = 600;

int bytes_of(Precision precision) { return precision == Precision::full ? 8 : 4; }

void check(nvrtcResult status, const std::string& log = {}) {
  if (status == NVRTC_SUCCESS) return;
  fail(status == NVRTC_ERROR_OUT_OF_MEMORY ? ErrorCode::out_of_memory : ErrorCode::unsupported,
       "NVRTC cannot compile the direct interaction: ",
       FARFOLD_FROM(nvrtc, nvrtcGetErrorString)(status), "\n", log);
}

std::vector<int> supported_architectures() {
  int count = 0;
  check(FARFOLD_FROM(nvrtc, nvrtcGetNumSupportedArchs)(&count));
  std::vector<int> architectures(count);
  check(FARFOLD_FROM(nvrtc, nvrtcGetSupportedArchs)(architectures.data()));
  return architectures;
}

/// On another thread, so that this one can serve its hook meanwhile.
nvrtcResult run_compiler(nvrtcProgram program, std::span<const char* const> options) {
  const ProgressPhase phase("compiling");
  std::atomic<int> cancelled = 0;
  check(FARFOLD_FROM(nvrtc, nvrtcSetFlowCallback)(
      program, [](void* flag, void*) { return static_cast<std::atomic<int>*>(flag)->load(); },
      &cancelled));
  std::future<nvrtcResult> status = std::async(FARFOLD_FROM(nvrtc, nvrtcCompileProgram), program,
                                               static_cast<int>(options.size()), options.data());
  while (status.wait_for(std::chrono::milliseconds(20)) == std::future_status::timeout) {
    if (is_interrupted()) cancelled = 1;
  }
  check_interrupt();
  return status.get();
}

Cubin compile(const std::string& text, int architecture) {
  const NvtxRange range("formula: NVRTC");
  std::vector<const char*> names;
  std::vector<const char*> texts;
  for (const Header& header : headers) {
    names.push_back(header.name);
    texts.push_back(header.text);
  }
  for (const char* name : {"cmath", "cstdint", "cstring", "limits", "type_traits"}) {
    names.push_back(name);
    texts.push_back("#include \"formula/standard.cuh\"\n");
  }
  nvrtcProgram program = nullptr;
  check(FARFOLD_FROM(nvrtc, nvrtcCreateProgram)(&program, text.c_str(), "direct.cu",
                                                static_cast<int>(names.size()), texts.data(),
                                                names.data()));
  const std::unique_ptr<nvrtcProgram, decltype(&nvrtcDestroyProgram)> owner(
      &program, FARFOLD_FROM(nvrtc, nvrtcDestroyProgram));
  const std::string target = nvrtc_target(architecture, supported_architectures());
  const char* const options[] = {"--gpu-architecture",  target.c_str(),
                                 "--std=c++20",         "--device-as-default-execution-space",
                                 "--no-source-include", "--ptxas-options=--warn-on-spills"};
  const nvrtcResult status = run_compiler(program, options);
  const auto fetch = [&](auto get_size, auto get) {
    std::size_t size = 0;
    check(get_size(program, &size));
    std::string bytes(size, '\0');
    check(get(program, bytes.data()));
    return bytes;
  };
  const std::string log =
      fetch(FARFOLD_FROM(nvrtc, nvrtcGetProgramLogSize), FARFOLD_FROM(nvrtc, nvrtcGetProgramLog));
  check(status, log);
  if (target.starts_with("compute_"))
    return {fetch(FARFOLD_FROM(nvrtc, nvrtcGetPTXSize), FARFOLD_FROM(nvrtc, nvrtcGetPTX)), false};
  return {fetch(FARFOLD_FROM(nvrtc, nvrtcGetCUBINSize), FARFOLD_FROM(nvrtc, nvrtcGetCUBIN)),
          log.find("spill") != std::string::npos};
}

const Cubin& cached(const std::string& text, int architecture) {
  struct Entry {
    InterruptibleMutex mutex;
    Cubin cubin;
  };
  static std::mutex mutex;
  // Never destroyed, since a daemon thread may be compiling at exit.
  static auto& entries = *new std::map<std::pair<int, std::string>, Entry>;
  std::unique_lock finding(mutex);
  Entry& entry = entries[{architecture, text}];
  // NVRTC compiles different programs at once, so only threads that want this one wait.
  finding.unlock();
  const std::scoped_lock lock(entry.mutex);
  if (entry.cubin.image.empty()) entry.cubin = compile(text, architecture);
  return entry.cubin;
}

/// A library serves every device, and is never unloaded: launches may be in flight or in graphs.
cudaKernel_t loaded(const Cubin* cubin) {
  static std::mutex mutex;
  static std::map<const Cubin*, cudaLibrary_t> libraries;
  const std::scoped_lock lock(mutex);
  if (!libraries.contains(cubin)) {
    cudaLibrary_t library = nullptr;
    check_cuda(cudaLibraryLoadData(&library, cubin->image.data(), nullptr, nullptr, 0, nullptr,
                                   nullptr, 0),
               "loading the direct interaction");
    libraries.emplace(cubin, library);
  }
  cudaKernel_t kernel = nullptr;
  check_cuda(cudaLibraryGetKernel(&kernel, libraries.at(cubin), "direct"),
             "finding the direct interaction");
  return kernel;
}

int architecture_of(const Device& device) {
  const auto get = [&](cudaDeviceAttr attribute) {
    int value = 0;
    check_cuda(cudaDeviceGetAttribute(&value, attribute, device.index()),
               "asking for the architecture");
    return value;
  };
  return 10 * get(cudaDevAttrComputeCapabilityMajor) + get(cudaDevAttrComputeCapabilityMinor);
}

}  // namespace

std::string nvrtc_target(int architecture, std::span<const int> supported) {
  int nearest = 0;
  for (const int each : supported) {
    if (each <= architecture) nearest = std::max(nearest, each);
  }
  if (nearest == 0) fail(ErrorCode::unsupported, "sm_", architecture, " is too old for this NVRTC");
  return (nearest == architecture ? "sm_" : "compute_") + std::to_string(nearest);
}

CompiledPair compile_pair(const Program& program, Limits limits, Precision precision,
                          int architecture, bool listed) {
  const int most = listed ? 1 : most_held;
  const int registers = (3 + program.outputs) * bytes_of(precision) / 4;
  const int steps = static_cast<int>(program.steps.size()) + 1;
  for (int held = std::clamp(std::min(held_registers / registers, held_steps / steps), 1, most);;
       --held) {
    CudaSource source = cuda_source(program, limits, precision, held, listed);
    const Cubin& cubin = cached(source.text, architecture);
    if (!cubin.spills || held == 1) return {&cubin, std::move(source.constants), held};
  }
}

decltype(Direct::on_cuda) load_pair(const Device& device, const Program& program, Limits limits,
                                    Precision precision, bool listed) {
  const DeviceScope scope(device);
  const CompiledPair pair =
      compile_pair(program, limits, precision, architecture_of(device), listed);
  const void* const kernel = loaded(pair.cubin);
  // This brings the code onto the device, which the first launch would otherwise wait for.
  cudaFuncAttributes attributes{};
  check_cuda(cudaFuncGetAttributes(&attributes, kernel), "loading the direct interaction");

  const DirectTile tile{program.inputs, bytes_of(precision)};
  return [kernel, tile, doubles = pair.constants,
          floats = std::vector<float>(pair.constants.begin(), pair.constants.end())](
             const DirectJob& job, Limits, Stream stream) {
    const void* arguments[] = {&job, floats.data()};
    if (job.precision == Precision::full) arguments[1] = doubles.data();
    const int warps = tile.warps(job.group_count);
    return static_cast<int>(cudaLaunchKernel(
        kernel, dim3(job.group_count), dim3(warps * warp_lanes), const_cast<void**>(arguments),
        std::size_t{1} * warps * tile.batch_bytes(), stream.handle()));
  };
}

}  // namespace farfold::detail
