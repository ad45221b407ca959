#pragma once

#include <cstdlib>
#include <map>
#include <optional>
#include <string>

namespace quern {

/// Sets environment variables, or removes them, for as long as it lives.
class ScopedEnvironment {
 public:
  /// Starts without the variables that steer downloads.
  ScopedEnvironment() {
    for (const char* name : {"HF_HOME", "HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE", "XDG_CACHE_HOME", "HF_TOKEN",
                             "HF_TOKEN_PATH", "HF_HUB_OFFLINE", "http_proxy", "all_proxy", "ALL_PROXY"})
      set(name, std::nullopt);
  }

  ~ScopedEnvironment() {
    for (const auto& [name, value] : before_) apply(name, value);
  }

  void set(const std::string& name, const std::optional<std::string>& value) {
    const char* old = std::getenv(name.c_str());
    before_.emplace(name, old == nullptr ? std::nullopt : std::optional<std::string>(old));
    apply(name, value);
  }

 private:
  static int apply(const std::string& name, const std::optional<std::string>& value) {
    return value ? setenv(name.c_str(), value->c_str(), 1) : unsetenv(name.c_str());
  }

  std::map<std::string, std::optional<std::string>> before_;
};

}  // namespace quern
