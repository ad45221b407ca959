#include "engine/session_plan.h"

#include <strings.h>

#include <algorithm>

#include "base/allowance.h"
#include "base/error.h"
#include "engine/model_parts.h"
#include "engine/topology.h"

namespace quern {
namespace {

constexpr int kMaxContext = 1 << 24;
constexpr int kMaxMicroBatch = 1 << 16;
constexpr int kDenseMicroBatch = 512;
/// Each expert sees only a small share of the rows, and needs dozens to pay for reading its weights.
constexpr int kExpertsMicroBatch = 2048;
/// A row of logits can be a megabyte, so a pass gives only as many as keep the output head's product efficient.
constexpr int kMaxOutputRows = 128;
constexpr int kMaxSequences = 1024;
/// For each sequence. A chat needs only its latest, unless its template rewrites older turns.
constexpr int kMaxCheckpoints = 4;

int within(int limit, int value, const char* name) {
  if (value < 1 || value > limit) fail(name, " must be 1 to ", limit, ", not ", value);
  return value;
}

SessionOptions settle(const Model& model, SessionOptions options) {
  if (options.context == 0) options.context = std::min(model.info().trained_context, kMaxContext);
  if (options.micro_batch == 0) {
    const auto is_experts = [](const Op& op) { return std::holds_alternative<Experts>(op); };
    options.micro_batch =
        std::ranges::any_of(model.parts().program.ops, is_experts) ? kExpertsMicroBatch : kDenseMicroBatch;
  }
  if (options.batch_limit != 0) options.micro_batch = std::min(options.micro_batch, options.batch_limit);
  options.context = within(kMaxContext, options.context, "the context");
  options.sequences = within(kMaxSequences, options.sequences, "the number of sequences");
  options.micro_batch = std::min<int64_t>(int64_t{options.context} * options.sequences,
                                          within(kMaxMicroBatch, options.micro_batch, "the batch size"));
  if (options.memory_mebibytes < 0) fail("the memory cannot be ", options.memory_mebibytes, " MiB");
  if (options.device_mebibytes < 0) fail("the device's memory cannot be ", options.device_mebibytes, " MiB");
  if (options.checkpoint_mebibytes < 0)
    fail("the memory for checkpoints cannot be ", options.checkpoint_mebibytes, " MiB");
  return options;
}

/// Leaves some for the rest of the process, and for the pages of a file that is being read.
int64_t memory_to_take(const SessionOptions& options) {
  constexpr int64_t kLeastSpare = 128 << 20;
  if (options.memory_mebibytes > 0) return int64_t{options.memory_mebibytes} << 20;
  const int64_t available = available_memory().value_or(INT64_MAX);
  return available - kLeastSpare - available / 64;
}

const Format* cache_format(const std::string& name) {
  for (const Format* format : kCacheFormats) {
    if (strcasecmp(std::string(format->name).c_str(), name.c_str()) == 0) return format;
  }
  fail("the cache type ", name, " is not supported (supported: f16, bf16, q8_0)");
}

int64_t cache_bytes(const Program& program, const Capacity& capacity) {
  return capacity.pages * program.page_bytes(false, capacity.formats) +
         capacity.window_pages * program.page_bytes(true, capacity.formats) + capacity.slots * program.slot_bytes();
}

Capacity capacity_for(const Retention& retention, const SessionOptions& options) {
  Capacity capacity = retention.capacity(options.sequences, options.context, options.micro_batch);
  capacity.formats = {cache_format(options.key_type), cache_format(options.value_type)};
  capacity.output_rows = std::min(capacity.rows, kMaxOutputRows);
  return capacity;
}

int64_t checkpoint_bytes(const Program& program, Retention retention, const SessionOptions& options) {
  const int64_t with = cache_bytes(program, capacity_for(retention, options));
  retention.checkpoints = 0;
  return with - cache_bytes(program, capacity_for(retention, options));
}

}  // namespace

SessionPlan::SessionPlan(const Model& model, const SessionOptions& wanted) : options(settle(model, wanted)) {
  const Topology topology;
  options.threads = topology.threads(options.threads);
  nodes = topology.nodes_for(options.threads);
  const Program& program = model.parts().program;
  retention = {.window = program.window(), .is_recurrent = program.slot_bytes() > 0, .checkpoints = kMaxCheckpoints};
  while (checkpoint_bytes(program, retention, options) > int64_t{options.checkpoint_mebibytes} << 20)
    --retention.checkpoints;
  capacity = capacity_for(retention, options);
  capacity.memory = memory_to_take(options);
}

SessionPlan SessionPlan::with_context(const Model& model, int context) const {
  SessionOptions shorter = options;
  shorter.context = context;
  SessionPlan plan = *this;
  plan.options = settle(model, shorter);
  plan.capacity = capacity_for(retention, plan.options);
  plan.capacity.memory = capacity.memory;
  return plan;
}

MemoryNeed memory_need(const Model& model, const SessionOptions& options) {
  const SessionPlan plan(model, options);
  const Program& program = model.parts().program;
  int64_t floats = 0;
  for (const Buffer& buffer : program.buffers) {
    floats += int64_t{buffer.width} * (buffer.id == program.logits.id ? options.sequences : plan.options.micro_batch);
  }
  const int64_t checkpoints = checkpoint_bytes(program, plan.retention, plan.options);
  return {
      .context = plan.options.context,
      .weights = model.info().weight_bytes,
      .cache = cache_bytes(program, plan.capacity) - checkpoints,
      .checkpoints = checkpoints,
      .buffers = kF32.bytes(floats),
  };
}

}  // namespace quern
