#include "core/fail.hpp"
#include "core/runtime.hpp"

namespace farfold::detail::runtime {
namespace {

constexpr const char* reason = "farfold was built without CUDA";

[[noreturn]] void no_cuda() { fail(ErrorCode::no_device, reason); }

}  // namespace

void enter_child() noexcept {}
bool is_inherited() noexcept { return false; }
Census census() noexcept { return {0, reason}; }
Place locate(const void*) { return {}; }
int exchange_device(int) { no_cuda(); }
void restore_device(int) noexcept {}
std::size_t total_memory() { no_cuda(); }
void* allocate(std::size_t) { no_cuda(); }
void deallocate(void*) noexcept {}
std::shared_ptr<void> pin(std::size_t, std::string_view) { no_cuda(); }
void copy(void*, const void*, std::size_t, Stream, const char*) { no_cuda(); }
void fill(void*, int, std::size_t, Stream) { no_cuda(); }
void synchronize(Stream) { no_cuda(); }
bool is_capturing(Stream) { no_cuda(); }
std::shared_ptr<CUstream_st> make_urgent_stream() { no_cuda(); }
Event make_event() { no_cuda(); }
void record(const Event&, Stream, const char*) { no_cuda(); }
void synchronize(const Event&, const char*) { no_cuda(); }
void order(Stream, Stream, const Event&) { no_cuda(); }

}  // namespace farfold::detail::runtime
