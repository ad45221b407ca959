#pragma once

#include <filesystem>
#include <span>
#include <vector>

#include "base/output_file.h"
#include "files/metadata.h"
#include "quant/tensor.h"

namespace quern {

/// Streams a GGUF version 3 file, which appears at its path only on commit().
class GgufWriter {
 public:
  /// Writes the header from the tensors' names, formats and shapes.
  GgufWriter(const std::filesystem::path& path, const Metadata& metadata, const std::vector<Tensor>& tensors);

  /// Takes the tensors' bytes in order, in pieces of any size that each lie within one tensor.
  void append(std::span<const uint8_t> bytes);

  void commit();

 private:
  void pad_after(int64_t size);

  OutputFile file_;
  int64_t alignment_;
  std::vector<int64_t> tensor_sizes_;
  size_t current_tensor_ = 0;
  int64_t written_ = 0;  ///< of the current tensor
};

}  // namespace quern
