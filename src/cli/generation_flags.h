#pragma once

#include "cli/flags.h"
#include "quern/generation.h"

namespace quern::cli {

/// The flags for sampling and the length of a reply. The object must outlive the parsing.
class GenerationFlags {
 public:
  explicit GenerationFlags(Flags& flags);

  /// What was given, and `defaults` for the rest.
  GenerationOptions options(const Sampling& defaults) const;

 private:
  GenerationOptions options_;
  std::optional<int64_t> seed_;
  std::optional<int> top_k_, repeat_last_n_;
  std::optional<float> temperature_, top_p_, min_p_, repeat_penalty_, presence_penalty_, frequency_penalty_;
};

}  // namespace quern::cli
