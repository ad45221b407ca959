#pragma once

#include "engine/generation/job.h"
#include "engine/generation/model_drafter.h"
#include "engine/generation/ngram_drafter.h"

namespace quern {

/// A job on one of a session's sequences: what it puts into each pass, and what it does with the outcome.
class Lane {
 public:
  Lane(Session::State& session, int sequence, std::unique_ptr<Job> job);

  Job& job() const { return *job_; }
  int index() const { return index_; }
  int unread() const { return static_cast<int>(job_->tokens().size()) - sequence_.size(); }
  /// As opposed to reading a prompt, or reading again what it had before it gave way.
  bool is_writing() const;

  /// Skips what the cache or another lane has read.
  void resume();

  /// Whether `older` is about to read much that this one would. If so, it is asked to leave a checkpoint there.
  bool waits_for(Lane& older) const;

  /// For a lane that is reading: at most `rows` more tokens.
  Session::Input prompt_input(int rows);

  /// For a lane that is writing: its latest tokens, and a draft of those whose chance is above `row_cost`, which is
  /// what one more row adds to a pass of one.
  Session::Input writing_input(float row_cost);

  /// For each of the input's outputs in turn.
  void take(std::span<float> logits);

  /// After a pass that it took part in.
  void settle();

  /// Leaves what was read to the cache.
  std::unique_ptr<Job> release();

 private:
  void add_checkpoint(int length);

  Session::State& session_;
  int index_;
  Sequence& sequence_;
  std::unique_ptr<Job> job_;
  NgramDrafter ngrams_;
  std::optional<ModelDrafter> draft_model_;
  bool has_resumed_ = false;
  int skipped_ = 0;               ///< tokens that came from the cache
  std::vector<int> checkpoints_;  ///< that are still to be made, the last first
  std::vector<Token> input_;
  int drafted_ = 0;  ///< at its end
  int accepted_ = 0;
  bool has_missed_ = false;
};

}  // namespace quern
