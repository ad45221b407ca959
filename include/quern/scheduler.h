#pragma once

#include <exception>
#include <stdexcept>

#include "quern/generation.h"
#include "quern/prompt.h"

namespace quern {

class Job;

class PromptTooLong : public std::runtime_error {
 public:
  PromptTooLong(int64_t prompt_tokens, int context_tokens);

  int64_t tokens;
  int context;
};

/// With the natural logarithm of its probability, as the model gives it before any sampling setting.
struct ScoredToken {
  Token token;
  float log_probability;
};

struct TokenScores {
  ScoredToken chosen;
  std::vector<ScoredToken> likeliest;
};

/// Follows one reply, on the thread that steps the scheduler. Exactly one of end() and fail() is called, and last.
class Listener {
 public:
  virtual ~Listener() = default;

  /// Is asked before each pass and after each token.
  virtual bool wants_more() { return true; }
  /// Once the prompt has been read.
  virtual void begin(const Reply& /*so_far*/) {}
  /// Whole UTF-8 characters, and never any of a stop string. Only the text's tokens have scores.
  virtual void add(Part /*part*/, std::string_view /*piece*/, std::span<const TokenScores> /*scores*/) {}
  virtual void end(Reply reply) = 0;
  virtual void fail(const std::exception_ptr& error) = 0;
};

/// Writes many replies at once, one for each of a session's sequences, while the rest wait in turn. Each pass has a
/// token or a draft for every reply that is under way, and some of the prompts.
class Scheduler {
 public:
  /// A reply that is ready to be asked for.
  class Request {
   public:
    /// Any thread may make one. Fails for a setting that is out of its range, or throws PromptTooLong.
    Request(Session& session, const Prompt& prompt, const GenerationOptions& options,
            std::shared_ptr<Listener> listener);
    Request(Request&&) noexcept;
    ~Request();

   private:
    friend class Scheduler;
    std::unique_ptr<Job> job_;
  };

  struct Load {
    int running = 0;
    int waiting = 0;
    int64_t passes = 0;
  };

  /// Nothing else may use the session while there is work.
  explicit Scheduler(Session& session);
  /// Stops the replies that are left.
  ~Scheduler();

  void add(Request request);

  /// Runs one pass, and returns whether there is more to do.
  bool step();

  Load load() const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace quern
