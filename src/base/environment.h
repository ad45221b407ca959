#pragma once

#include <cstdlib>
#include <filesystem>
#include <string>

namespace quern {

/// An empty one counts as unset.
inline std::string variable(const char* name, const std::string& fallback = "") {
  const char* value = std::getenv(name);
  return value != nullptr && *value != '\0' ? value : fallback;
}

/// A leading ~/ stands for HOME, and stays if that is unset.
inline std::filesystem::path path_variable(const char* name, const std::filesystem::path& fallback) {
  const std::string path = variable(name, fallback);
  return path.starts_with("~/") ? variable("HOME", "~") + path.substr(1) : path;
}

inline std::filesystem::path cache_home() { return path_variable("XDG_CACHE_HOME", "~/.cache"); }

}  // namespace quern
