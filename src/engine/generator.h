#pragma once

#include "engine/sampler.h"
#include "quern/generation.h"
#include "text/harmony.h"

namespace quern {

/// Turns prompts into replies. Its random numbers run on from one reply to the next.
class Generator {
 public:
  Generator(Session& session, const GenerationOptions& options);

  struct Prompt {
    std::span<const Token> tokens;
    size_t lasting;   ///< how many of them the next prompt will probably begin with, which is where a checkpoint goes
    bool opens_text;  ///< drops the space that SentencePiece puts before a first word
    HarmonyReader* harmony = nullptr;  ///< for a reply in that format
  };

  /// Reads only the part of the prompt that differs from the session's tokens.
  Reply run(const Prompt& prompt, const TextSink& sink);

 private:
  /// The logits that follow the prompt, or none if the sink stopped it.
  std::span<float> read_prompt(const Prompt& prompt, Reply& reply, const TextSink& sink);
  Ending write(std::span<float> logits, const Prompt& prompt, Reply& reply, const TextSink& sink);

  Session& session_;
  Sampler sampler_;
  int max_tokens_;
  std::vector<Token> banned_;
};

}  // namespace quern
