#include "core/nvtx_range.hpp"

#if FARFOLD_WITH_CUDA
#include <nvtx3/nvToolsExt.h>
#endif

namespace farfold::detail {

#if FARFOLD_WITH_CUDA
namespace {

nvtxDomainHandle_t domain() {
  static auto* const handle = nvtxDomainCreateA("farfold");
  return handle;
}

}  // namespace

NvtxRange::NvtxRange(const char* name) noexcept {
  nvtxEventAttributes_t event{};
  event.version = NVTX_VERSION;
  event.size = NVTX_EVENT_ATTRIB_STRUCT_SIZE;
  event.messageType = NVTX_MESSAGE_TYPE_ASCII;
  event.message.ascii = name;
  nvtxDomainRangePushEx(domain(), &event);
}

NvtxRange::~NvtxRange() { nvtxDomainRangePop(domain()); }
#else
NvtxRange::NvtxRange(const char* /*name*/) noexcept {}
NvtxRange::~NvtxRange() = default;
#endif

}  // namespace farfold::detail
