#pragma once

#include "base/stopwatch.h"
#include "engine/generation/reply_stream.h"
#include "engine/generation/sampler.h"

namespace quern {

/// One reply: picks each of its tokens, tells the listener, and knows when it is over.
class Job {
 public:
  /// Fails for a setting that is out of its range, or throws PromptTooLong.
  Job(Session::State& session, Prompt prompt, GenerationOptions options, std::shared_ptr<Listener> listener);
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;

  /// The prompt's, and then the reply's.
  std::span<const Token> tokens() const { return tokens_; }
  /// How many of the prompt's tokens the next turn's will probably begin with.
  int lasting_tokens() const;
  /// The most that may follow the next one.
  int tokens_left() const;
  bool has_begun() const { return has_begun_; }

  /// Asks the listener, too.
  bool is_over();

  void note_reading(int cached_tokens);
  void note_draft(int drafted, int accepted);

  /// Adds a token. A failure is kept for conclude().
  void write(std::span<float> logits);

  void stop(const std::exception_ptr& error = nullptr);

  /// Tells the listener how it ended.
  void conclude();

 private:
  Token pick(std::span<float> logits);
  std::optional<Ending> add(Token token);

  Prompt prompt_;
  GenerationOptions options_;
  std::shared_ptr<Listener> listener_;
  const Tokenizer& tokenizer_;
  int context_;
  Sampler sampler_;
  std::optional<Constraint> constraint_;
  std::vector<Token> banned_;
  std::vector<Token> tokens_;
  std::vector<float> unchanged_logits_;
  Reply reply_;
  ReplyStream stream_;
  std::optional<Stopwatch> stopwatch_;
  bool has_begun_ = false;
  std::optional<Ending> ending_;
  std::exception_ptr error_;
};

}  // namespace quern
