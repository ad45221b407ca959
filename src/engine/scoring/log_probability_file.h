#pragma once

// llama.cpp's --kl-divergence-base file. After "_logits_" come the chunk length, the vocabulary's size and the number
// of chunks as 32-bit integers, all chunks' tokens, and then a row for each scored position: two floats, `step` and
// `floor`, and for each token (padded to an even number) a 16-bit n, with log probability = floor + n * step.

#include <filesystem>
#include <span>
#include <vector>

#include "base/mapping.h"
#include "base/output_file.h"
#include "quern/vocabulary.h"

namespace quern {

/// A text in chunks of equal length. The tokens in the second half of each are scored.
struct Chunks {
  int length;
  std::vector<Token> tokens;

  int count() const { return static_cast<int>(tokens.size() / length); }
  int scored_in_each() const { return length - 1 - length / 2; }
};

class LogProbabilityWriter {
 public:
  LogProbabilityWriter(const std::filesystem::path& path, const Chunks& chunks, int vocabulary_size);

  /// The bytes of the file's row for one position.
  static std::vector<uint8_t> encode(std::span<const float> log_probabilities);

  void append(std::span<const uint8_t> row) { file_.write(row); }
  void commit() { file_.commit(); }

 private:
  OutputFile file_;
};

class LogProbabilityReader {
 public:
  /// Fails unless the file is whole and made with a vocabulary of this size.
  LogProbabilityReader(const std::filesystem::path& path, int vocabulary_size);

  const Chunks& chunks() const { return chunks_; }

  /// The log probabilities at a scored position, counted over all chunks.
  std::vector<float> row(int64_t index) const;

 private:
  Mapping file_;
  int vocabulary_size_;
  Chunks chunks_;
  std::span<const uint8_t> rows_;
};

}  // namespace quern
