#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "quern/progress.h"

namespace quern {

struct QuantizeOptions {
  bool allows_requantizing = false;  ///< whether weights that are quantized already may change their type
  bool leaves_output = false;        ///< whether output.weight stays as it is
  bool is_pure = false;              ///< whether no tensor gets a finer type than the rest
  std::string output_type;           ///< a weight type for the output head, such as Q8_0; empty for the usual one
  std::string embedding_type;
  int threads = 0;  ///< 0 for the physical cores that the process may use
};

/// Writes a GGUF model, which may be split, as one file that appears only once it is whole.
/// `type` is Q4_0, Q8_0, Q4_K_M, Q5_K_M or Q6_K, in any case.
void quantize(const std::filesystem::path& input, const std::filesystem::path& output, std::string_view type,
              const QuantizeOptions& options = {}, const Progress& progress = {});

/// A name beside the input: model-Q6_K.gguf for model-F16.gguf.
std::filesystem::path quantized_path(const std::filesystem::path& input, std::string_view type);

}  // namespace quern
