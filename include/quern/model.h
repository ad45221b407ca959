#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include "quern/sampling.h"
#include "quern/vocabulary.h"

namespace quern {

struct ModelInfo {
  std::string name;  ///< the file's own, or else its file name
  std::string family;
  std::string weight_type;  ///< of most of its layers' weights
  int64_t parameters;
  int64_t weight_bytes;
  int trained_context;
  int vocabulary_size;
  bool has_chat_template;
  Sampling sampling;  ///< the defaults, with what the file recommends in their place
};

/// A checked GGUF file that sessions can run. Copies are cheap, and threads may share one.
/// Like all of the API, it reports bad input as a std::runtime_error with a one-line message.
class Model {
 public:
  /// For a split model, `path` is any of its parts.
  explicit Model(const std::filesystem::path& path);

  const ModelInfo& info() const;
  Vocabulary vocabulary() const;

  /// For the engine's own use.
  struct Parts;
  const Parts& parts() const { return *parts_; }

 private:
  std::shared_ptr<const Parts> parts_;
};

}  // namespace quern
