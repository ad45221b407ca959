#pragma once

#include <filesystem>
#include <functional>
#include <string_view>

#include "quern/session.h"

namespace quern {

struct Estimate {
  double value;
  double standard_error;
};

struct ScoringOptions {
  SessionOptions session{.context = 512};  ///< its context is the length of a chunk
  int chunks = -1;                         ///< the most to score; negative for all
  /// Is told the perplexity so far after each chunk. An exception that it throws stops the scoring cleanly.
  std::function<void(int done, int chunks, double perplexity)> after_chunk;
  /// Is shown the session, before the first chunk.
  std::function<void(const Session& session)> after_start;
};

/// llama-perplexity's method: the text is cut into chunks, and the second half of each is scored.
/// If there is a `log_probabilities` path, every scored token's distribution is saved there, in llama.cpp's format.
Estimate perplexity(const Model& model, std::string_view text, const ScoringOptions& options,
                    const std::filesystem::path& log_probabilities = {});

struct Divergence {
  Estimate perplexity;
  Estimate base_perplexity;
  Estimate mean;  ///< KL divergence from the base, in nats
  double median;
  double maximum;
  Estimate same_top_token;  ///< as a share of 1
};

/// Scores the tokens of a saved file, in its chunks, and compares the distributions with the saved ones.
Divergence divergence(const Model& model, const std::filesystem::path& log_probabilities,
                      const ScoringOptions& options);

}  // namespace quern
