#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string_view>

#include "quern/model.h"

namespace quern {

struct SessionOptions {
  int context = 0;        ///< the most tokens that it holds; 0 for as many as the model was trained on
  int micro_batch = 512;  ///< the most tokens in one pass through the model
  int threads = 0;        ///< 0 for the physical cores that the process may use
};

struct MemoryNeed {
  int context;
  int64_t weights;
  int64_t cache;  ///< once the context is full: a session takes it only as it fills
  int64_t buffers;
};

/// In bytes, for a session that generates text.
MemoryNeed memory_need(const Model& model, const SessionOptions& options = {});

/// A model made ready for this machine, and the tokens that it has read. One thread at a time may use it.
class Session {
 public:
  /// Is given the logits that follow some consecutive tokens, a vocabulary's worth for each.
  using LogitsSink = std::function<void(std::span<float> logits)>;

  explicit Session(Model model, const SessionOptions& options = {});
  Session(Session&&) noexcept;
  ~Session();

  const Model& model() const;
  /// With the values that were chosen for those left at 0.
  const SessionOptions& options() const;
  /// The instruction set that it runs on, as QUERN_ISA names it.
  std::string_view tier() const;

  std::span<const Token> tokens() const;

  /// Reads more tokens, and gives `sink` the logits that follow the last `outputs` of them, in order.
  /// Fails, having read none, if they do not fit in the context.
  void read(std::span<const Token> tokens, int outputs = 0, const LogitsSink& sink = {});

  /// Reads at least one more token, and returns the logits of the next. They last until the session reads again.
  std::span<float> predict(std::span<const Token> tokens);

  /// Forgets at least all tokens after the first `length`. tokens() tells what is left.
  void rewind(int length);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace quern
