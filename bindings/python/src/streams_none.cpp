// Without CUDA, a queue's `device` throws `no_device`, and the host has no streams.

#include <cstring>
#include <tuple>

#include "streams.hpp"

namespace farfold::python {

bool is_capturing(Queue queue) { return queue.device().is_cuda(); }

void wait_for(Queue waiter, Queue /*producer*/) { std::ignore = waiter.device(); }

void synchronize(Queue queue) { std::ignore = queue.device(); }

void copy_to_host(int /*device*/, void* to, const void* from, std::size_t bytes) {
  if (bytes != 0) std::memcpy(to, from, bytes);
}

Turns::Turns(int /*device*/) {}

Turns::~Turns() = default;

bool Turns::begin(Queue /*queue*/) { return last_call_ != nullptr; }

void Turns::end(Queue /*queue*/) {}

}  // namespace farfold::python
