#include "quern/session.h"

#include <algorithm>
#include <deque>

#include "base/error.h"
#include "engine/hardware.h"
#include "engine/model_parts.h"

namespace quern {

struct Session::State {
  State(Model from, const SessionOptions& wanted)
      : model(std::move(from)), hardware(model, wanted), store(hardware.backend(), plan.retention, plan.capacity) {
    for (int i = 0; i < plan.options.sequences; ++i) sequences.emplace_back(store).reserve(plan.options.context);
  }

  Sequence& sequence(int index) {
    if (index < 0 || index >= std::ssize(sequences)) fail("there is no sequence ", index, " among ", sequences.size());
    return sequences[index];
  }

  void check(const Input& input) {
    const int64_t total = sequence(input.sequence).size() + std::ssize(input.tokens);
    if (total > plan.options.context) fail(total, " tokens do not fit in the context of ", plan.options.context);
    if (input.outputs < 0 || input.outputs > std::ssize(input.tokens))
      fail(input.tokens.size(), " tokens cannot give ", input.outputs, " rows of logits");
    for (const Token token : input.tokens) {
      if (token < 0 || token >= model.info().vocabulary_size)
        fail("token ", token, " is not in the model's vocabulary");
    }
  }

  void run_batch(const LogitsSink& sink) {
    if (batch.empty()) return;
    std::span<float> logits;
    try {
      logits = hardware.backend().run(batch);
    } catch (...) {
      // Nothing is known of what the cache now holds.
      for (Sequence& each : sequences) each.rewind(0);
      batch.clear();
      batch_outputs = 0;
      throw;
    }
    batch.clear();
    batch_outputs = 0;
    if (!logits.empty()) sink(logits);
  }

  Model model;
  Hardware hardware;
  const SessionPlan& plan = hardware.plan;
  Store store;
  std::deque<Sequence> sequences;
  std::vector<Row> batch;
  int batch_outputs = 0;
  std::vector<OpCost> costs{model.parts().program.ops.size()};
};

Session::Session(Model model, const SessionOptions& options)
    : state_(std::make_unique<State>(std::move(model), options)) {}
Session::Session(Session&&) noexcept = default;
Session::~Session() = default;

const Model& Session::model() const { return state_->model; }
const SessionOptions& Session::options() const { return state_->plan.options; }
const Placement& Session::placement() const { return state_->hardware.placement; }
std::string_view Session::tier() const { return state_->hardware.cpu.tier.name; }
int64_t Session::bytes_left_in_file() const { return state_->hardware.backend().bytes_left_in_file(); }
cpu::Processor& Session::processor() { return state_->hardware.cpu; }
std::span<const Token> Session::tokens(int sequence) const { return state_->sequence(sequence).tokens(); }
bool Session::needs_checkpoints() const {
  return state_->plan.retention.window > 0 || state_->plan.retention.is_recurrent;
}
void Session::checkpoint(int sequence) { state_->sequence(sequence).checkpoint(); }
void Session::rewind(int length, int sequence) { state_->sequence(sequence).rewind(length); }

void Session::read(std::span<const Input> inputs, const LogitsSink& sink) {
  State& state = *state_;
  for (const Input& input : inputs) {
    state.check(input);
    if (std::ranges::count(inputs, input.sequence, &Input::sequence) > 1)
      fail("sequence ", input.sequence, " is given twice");
  }
  for (const Input& input : inputs) {
    for (std::span<const Token> rest = input.tokens; !rest.empty();) {
      const auto left = static_cast<int>(rest.size());
      const int without_output = std::max(0, left - input.outputs);
      const int room = std::min<int>(options().micro_batch - std::ssize(state.batch),
                                     without_output + state.plan.capacity.output_rows - state.batch_outputs);
      const int rows = std::min(left, room);
      const int outputs = std::max(0, rows - without_output);
      state.sequence(input.sequence).extend(rest.first(rows), outputs, state.batch);
      state.batch_outputs += outputs;
      rest = rest.subspan(rows);
      if (!rest.empty()) state.run_batch(sink);
    }
  }
  state.run_batch(sink);
}

void Session::read(std::span<const Token> tokens, int outputs, const LogitsSink& sink) {
  read(std::array{Input{0, tokens, outputs}}, sink);
}

std::span<float> Session::predict(std::span<const Token> tokens) {
  std::span<float> last;
  read(tokens, 1, [&last](std::span<float> logits) { last = logits; });
  return last;
}

void Session::set_profiling(bool is_on) {
  state_->hardware.backend().costs = is_on ? state_->costs : std::span<OpCost>();
}

std::vector<OpProfile> Session::take_profile() {
  std::vector<OpProfile> profile;
  const std::span<OpCost> costs = state_->costs;
  for (size_t op = 0; op < costs.size(); ++op) {
    if (costs[op].calls == 0) continue;
    const std::string name = describe(model().parts().program.ops[op]);
    auto entry = std::ranges::find(profile, name, &OpProfile::name);
    if (entry == profile.end()) entry = profile.insert(entry, {name});
    entry->calls += costs[op].calls;
    entry->seconds += costs[op].seconds;
    entry->bytes += costs[op].work.bytes;
    entry->operations += costs[op].work.operations;
    entry->pieces += costs[op].pieces;
    costs[op] = {};
  }
  return profile;
}

MachineLimits Session::measure_limits() { return state_->hardware.measure_limits(); }

}  // namespace quern
