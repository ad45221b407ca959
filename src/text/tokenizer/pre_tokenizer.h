#pragma once

#include "text/tokenizer/pattern.h"

namespace quern {

/// Cuts text into the words within which byte-level BPE merges.
class PreTokenizer {
 public:
  /// What else a pre-tokenizer's name implies.
  struct Habits {
    bool adds_bos = false;             ///< in files that do not say
    bool prefers_whole_words = false;  ///< a word that is a token needs no merges that lead to it
  };

  /// `name` is the file's tokenizer.ggml.pre, which older files leave empty.
  explicit PreTokenizer(std::string_view name);

  const Habits& habits() const { return habits_; }

  /// The words add up to `text`. A byte that is part of no character is a word of its own.
  std::vector<std::string_view> split(std::string_view text) const;

 private:
  std::vector<Pattern> patterns_;
  Habits habits_;
};

}  // namespace quern
