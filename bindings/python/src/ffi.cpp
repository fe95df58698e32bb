// The target of `jax.ffi`. It hands XLA's buffers and stream to the package (_jax.py).
//
// XLA refuses a handler that states a later version of the FFI than its own, and its C++ headers
// state theirs. So this uses the C interface, and only what version 0.1 has: one build then serves
// older and newer releases of JAX.

#include <nanobind/stl/vector.h>
#include <xla/ffi/api/c_api.h>

#include <exception>
#include <span>
#include <vector>

#include "binding.hpp"

namespace farfold::python {
namespace {

void append_addresses(std::vector<std::uintptr_t>& addresses, void** buffers, std::int64_t count) {
  for (const void* buffer : std::span(buffers, static_cast<std::size_t>(count))) {
    const void* const data = static_cast<const XLA_FFI_Buffer*>(buffer)->data;
    addresses.push_back(reinterpret_cast<std::uintptr_t>(data));
  }
}

XLA_FFI_Error* failure(const XLA_FFI_CallFrame& frame, const char* message) {
  XLA_FFI_Error_Create_Args error{XLA_FFI_Error_Create_Args_STRUCT_SIZE, nullptr, message,
                                  XLA_FFI_Error_Code_UNKNOWN};
  return frame.api->XLA_FFI_Error_Create(&error);
}

/// The call's one attribute is the number of the package's job.
XLA_FFI_Error* execute(const XLA_FFI_CallFrame& frame, int device, void* stream) noexcept try {
  std::vector<std::uintptr_t> addresses;
  append_addresses(addresses, frame.args.args, frame.args.size);
  append_addresses(addresses, frame.rets.rets, frame.rets.size);
  const void* const job = static_cast<const XLA_FFI_Scalar*>(frame.attrs.attrs[0])->value;

  const WithGil held;
  const nb::object message = call_python(nb::module_::import_("farfold._jax").attr("execute"),
                                         *static_cast<const std::int32_t*>(job), device,
                                         reinterpret_cast<std::uintptr_t>(stream), addresses);
  return message.is_none() ? nullptr : failure(frame, nb::str(message).c_str());
} catch (const std::exception& error) {
  return failure(frame, error.what());
}

template <bool on_gpu>
XLA_FFI_Error* handle(XLA_FFI_CallFrame* frame) {
  auto* const extension = frame->extension_start;
  if (extension != nullptr && extension->type == XLA_FFI_Extension_Metadata) {
    XLA_FFI_Metadata& metadata =
        *reinterpret_cast<XLA_FFI_Metadata_Extension*>(extension)->metadata;
    metadata.api_version = {XLA_FFI_Api_Version_STRUCT_SIZE, nullptr, 0, 1};
    metadata.traits = 0;  // no command buffer may capture it: it waits, and allocates
    metadata.state_type_id = {};
    return nullptr;
  }
  XLA_FFI_Stream_Get_Args stream{XLA_FFI_Stream_Get_Args_STRUCT_SIZE, nullptr, frame->ctx, nullptr};
  XLA_FFI_DeviceOrdinal_Get_Args device{XLA_FFI_DeviceOrdinal_Get_Args_STRUCT_SIZE, nullptr,
                                        frame->ctx, -1};
  if (on_gpu) {
    if (XLA_FFI_Error* error = frame->api->XLA_FFI_Stream_Get(&stream)) return error;
    if (XLA_FFI_Error* error = frame->api->XLA_FFI_DeviceOrdinal_Get(&device)) return error;
  }
  return execute(*frame, device.device_ordinal, stream.stream);
}

}  // namespace

void bind_ffi(nb::module_& module) {
  nb::dict handlers;
  handlers["cpu"] = nb::capsule(reinterpret_cast<void*>(&handle<false>));
  handlers["CUDA"] = nb::capsule(reinterpret_cast<void*>(&handle<true>));
  module.attr("ffi_handlers") = handlers;
}

}  // namespace farfold::python
