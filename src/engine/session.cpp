#include "quern/session.h"

#include <algorithm>

#include "backend/cpu/cpu_backend.h"
#include "base/arithmetic.h"
#include "base/cores.h"
#include "base/error.h"
#include "engine/model_parts.h"
#include "state/sequence.h"

namespace quern {
namespace {

constexpr int kMaxContext = 1 << 24;
constexpr int kMaxMicroBatch = 1 << 16;
constexpr int kMaxThreads = 1024;

/// A row of logits can be a megabyte, so a pass gives only as many as keep the output head's product efficient.
constexpr int kMaxOutputRows = 128;

int within(int limit, int value, const char* name) {
  if (value < 1 || value > limit) fail(name, " must be 1 to ", limit, ", not ", value);
  return value;
}

SessionOptions settle(const ModelInfo& model, const SessionOptions& wanted) {
  const int context = within(
      kMaxContext, wanted.context == 0 ? std::min(model.trained_context, kMaxContext) : wanted.context, "the context");
  return {
      .context = context,
      .micro_batch = std::min(context, within(kMaxMicroBatch, wanted.micro_batch, "the batch size")),
      .threads = within(kMaxThreads, wanted.threads == 0 ? usable_cores() : wanted.threads, "the number of threads"),
  };
}

}  // namespace

MemoryNeed memory_need(const Model& model, const SessionOptions& options) {
  const SessionOptions settled = settle(model.info(), options);
  const Program& program = model.parts().program;
  int64_t floats = 0;
  for (const Buffer& buffer : program.buffers)
    floats += int64_t{buffer.width} * (buffer.id == program.logits.id ? 1 : settled.micro_batch);
  return {
      .context = settled.context,
      .weights = model.info().weight_bytes,
      .cache = round_up(settled.context, kPageTokens) * program.cache_bytes_per_token(),
      .buffers = floats * int64_t{sizeof(float)},
  };
}

struct Session::State {
  State(Model from, const SessionOptions& wanted)
      : model(std::move(from)),
        options(settle(model.info(), wanted)),
        capacity{.rows = options.micro_batch, .pages = static_cast<int>(ceil_div(options.context, kPageTokens))},
        backend(cpu::make_backend(model.parts().program, capacity, tier, options.threads)),
        pages(capacity.pages) {}

  Model model;
  SessionOptions options;
  Capacity capacity;
  cpu::Tier tier = cpu::chosen_tier();
  std::unique_ptr<Backend> backend;
  PagePool pages;
  Sequence sequence{pages};
  std::vector<Row> batch;
};

Session::Session(Model model, const SessionOptions& options)
    : state_(std::make_unique<State>(std::move(model), options)) {}
Session::Session(Session&&) noexcept = default;
Session::~Session() = default;

const Model& Session::model() const { return state_->model; }
const SessionOptions& Session::options() const { return state_->options; }
std::string_view Session::tier() const { return state_->tier.name; }
std::span<const Token> Session::tokens() const { return state_->sequence.tokens(); }
void Session::rewind(int length) { state_->sequence.rewind(length); }

void Session::read(std::span<const Token> tokens, int outputs, const LogitsSink& sink) {
  const int64_t total = state_->sequence.size() + std::ssize(tokens);
  if (total > options().context) fail(total, " tokens do not fit in the context of ", options().context);
  if (outputs < 0 || outputs > std::ssize(tokens))
    fail(tokens.size(), " tokens cannot give ", outputs, " rows of logits");
  for (const Token token : tokens) {
    if (token < 0 || token >= model().info().vocabulary_size)
      fail("token ", token, " is not in the model's vocabulary");
  }

  while (!tokens.empty()) {
    const int without_output = std::max(0, static_cast<int>(tokens.size()) - outputs);
    const int rows =
        std::min({static_cast<int>(tokens.size()), options().micro_batch, without_output + kMaxOutputRows});
    state_->batch.clear();
    state_->sequence.extend(tokens.first(rows), std::max(0, rows - without_output), state_->batch);
    const std::span<float> logits = state_->backend->run(state_->batch);
    if (!logits.empty()) sink(logits);
    tokens = tokens.subspan(rows);
  }
}

std::span<float> Session::predict(std::span<const Token> tokens) {
  std::span<float> last;
  read(tokens, 1, [&last](std::span<float> logits) { last = logits; });
  return last;
}

}  // namespace quern
