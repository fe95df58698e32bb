#include "machine/host.hpp"

#include <unistd.h>

#include <fstream>

#include "refuse.hpp"

namespace farfold::bench {

std::string cpu_name() {
  std::ifstream info("/proc/cpuinfo");
  for (std::string line; std::getline(info, line);) {
    const std::size_t colon = line.find(": ");
    if (line.starts_with("model name") && colon != std::string::npos) return line.substr(colon + 2);
  }
  return "unknown CPU";
}

void require_host_memory(std::size_t bytes, std::string_view what) {
  const auto total = static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  if (bytes > total) {
    refuse(what, " need ", bytes >> 20, " MiB, and the host has ", total >> 20, " MiB");
  }
}

}  // namespace farfold::bench
