#pragma once

#include <nlohmann/json.hpp>
#include <string>

namespace farfold::bench {

using Json = nlohmann::ordered_json;

/// A file's name need not be UTF-8, so bad bytes are replaced.
inline std::string one_line(const Json& object) {
  return object.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace farfold::bench
