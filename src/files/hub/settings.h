#pragma once

#include <chrono>
#include <filesystem>
#include <string>

namespace quern {

struct HubSettings {
  std::string endpoint;
  std::filesystem::path cache;
  std::string token;
  std::filesystem::path certificates;  ///< in place of the system's, if not empty
  bool offline = false;
  std::chrono::seconds stall_limit{20};
  std::chrono::milliseconds first_retry_pause{250};  ///< doubles with each failure in a row

  /// Reads the variables and the saved token that huggingface_hub reads.
  static HubSettings from_environment();
};

}  // namespace quern
