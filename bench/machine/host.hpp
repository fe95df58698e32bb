#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace farfold::bench {

std::string cpu_name();

/// Refuses `what` if it is larger than the host's memory. Linux would grant it, then kill us.
void require_host_memory(std::size_t bytes, std::string_view what);

}  // namespace farfold::bench
