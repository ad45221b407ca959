#include "backend/gpu/kernel_cache.h"

#include <fstream>

#include "base/environment.h"
#include "base/output_file.h"

namespace quern::gpu {
namespace {

std::string digest(std::string_view bytes) { return concat(std::hex, std::hash<std::string_view>()(bytes)); }

/// An entry is a line with its binary's digest, the whole key, and the binary.
std::string entry_of(const std::string& key, const std::string& binary) { return digest(binary) + '\n' + key + binary; }

}  // namespace

std::filesystem::path kernel_cache_folder() {
  const std::filesystem::path folder = cache_home() / "quern" / "kernels";
  return folder.is_absolute() ? folder : std::filesystem::path();
}

std::string cached_binary(const std::string& key, const std::function<std::string()>& compile) {
  const std::filesystem::path folder = kernel_cache_folder();
  if (folder.empty()) return compile();
  const std::filesystem::path path = folder / digest(key);
  const std::string entry = concat(std::ifstream(path, std::ios::binary).rdbuf());
  std::string binary = entry.substr(std::min(entry.size(), entry.find('\n') + 1 + key.size()));
  if (entry == entry_of(key, binary)) return binary;

  binary = compile();
  try {
    std::filesystem::create_directories(folder);
    OutputFile file(path);
    file.write(entry_of(key, binary));
    file.commit();
  } catch (const std::runtime_error&) {
    // It will be compiled again the next time.
  }
  return binary;
}

}  // namespace quern::gpu
