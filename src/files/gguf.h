#pragma once

#include <filesystem>
#include <map>
#include <vector>

#include "base/mapping.h"
#include "files/metadata.h"
#include "quant/tensor.h"

namespace quern {

/// A model in GGUF version 2 or 3, mapped into memory. Every tensor is known to lie within its file.
class Gguf {
 public:
  enum class Content { kEverything, kMetadataOnly };

  /// For a split model, `path` is any of its NAME-0000N-of-0000M.gguf parts.
  explicit Gguf(const std::filesystem::path& path, Content content = Content::kEverything);

  const Metadata& metadata() const { return metadata_; }
  const std::vector<Tensor>& tensors() const { return tensors_; }
  /// Of every part.
  const std::vector<std::filesystem::path>& paths() const { return paths_; }

  /// Null if there is no such tensor.
  const Tensor* find(std::string_view name) const;

 private:
  Metadata read_part(const std::filesystem::path& path, Content content);

  std::vector<std::filesystem::path> paths_;
  std::vector<Mapping> parts_;
  Metadata metadata_;
  std::vector<Tensor> tensors_;
  std::map<std::string, size_t, std::less<>> index_by_name_;
};

}  // namespace quern
