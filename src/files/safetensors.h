#pragma once

#include <filesystem>
#include <map>
#include <set>
#include <vector>

#include "base/mapping.h"
#include "quant/tensor.h"

namespace quern {

/// The F32, F16, BF16 and U8 tensors of a Hugging Face folder, mapped into memory. Every tensor is known to lie within
/// its file. Shapes are in GGUF's order, the reverse of the file's.
class Safetensors {
 public:
  static constexpr const char* kSingleFile = "model.safetensors";
  static constexpr const char* kIndexFile = "model.safetensors.index.json";
  /// The format of U8 tensors, which hold packed weights and cannot be decoded.
  static constexpr Format kBytes{.name = "U8", .block_weights = 1, .block_bytes = 1};

  /// Reads the single file, or else the shards that the index names.
  explicit Safetensors(const std::filesystem::path& folder);

  /// The files that the folder's index names. All are directly in the folder.
  static std::set<std::string> shards(const std::filesystem::path& folder);

  const std::map<std::string, Tensor>& tensors() const { return tensors_; }

 private:
  void read_file(const std::filesystem::path& path);

  std::vector<Mapping> files_;
  std::map<std::string, Tensor> tensors_;
};

}  // namespace quern
