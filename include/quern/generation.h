#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "quern/session.h"

namespace quern {

struct GenerationOptions {
  Sampling sampling;
  int max_tokens = -1;      ///< negative for no limit but the context
  bool ignore_eos = false;  ///< never picks a token that ends the text
};

enum class Ending { kEndOfText, kTokenLimit, kContextFull, kStopped };

struct Reply {
  std::string text;
  Ending ending = Ending::kStopped;
  int cached_tokens = 0;  ///< of the prompt, which the session had read before
  int prompt_tokens = 0;  ///< the rest of the prompt
  int generated_tokens = 0;
  double prompt_seconds = 0;
  double generation_seconds = 0;
};

/// Is given a reply as it grows, in whole UTF-8 characters, and returns whether to go on. It is also called with no
/// text, between the passes over a long prompt for one.
using TextSink = std::function<bool(std::string_view text)>;

/// Continues `prompt` as it stands, with no chat template. Control tokens' text in it becomes those tokens.
/// Fails if the prompt is longer than the context.
Reply complete(Session& session, std::string_view prompt, const GenerationOptions& options, const TextSink& sink = {});

}  // namespace quern
