#pragma once

#include <filesystem>
#include <functional>
#include <string>

namespace quern::gpu {

/// Where compiled kernels are kept, or empty if there is no such place.
std::filesystem::path kernel_cache_folder();

/// What `compile` gives, from the disk if it has been called for this key before. The key must hold all that the result
/// depends on. A damaged entry is replaced, and a folder that cannot be written only costs time.
std::string cached_binary(const std::string& key, const std::function<std::string()>& compile);

}  // namespace quern::gpu
