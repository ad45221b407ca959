#include "ops/buffer_use.h"

namespace quern {
namespace {

BufferUse with_output(BufferUse use, Buffer output, bool reads_it) {
  if (reads_it) use.read.push_back(output);
  use.written.push_back(output);
  return use;
}

BufferUse use_of(const Embed& op) { return {{}, {op.output}}; }
BufferUse use_of(const Normalize& op) { return with_output({{op.input}}, op.output, op.accumulate); }
BufferUse use_of(const Gate& op) { return with_output({{op.gates}}, op.values, true); }
BufferUse use_of(const Deinterleave& op) { return {{op.input}, {op.first, op.second}}; }
BufferUse use_of(const GatedMatmul& op) { return {{op.input}, {op.output}}; }
BufferUse use_of(const Experts& op) { return with_output({{op.input, op.scores}}, op.output, op.accumulate); }
BufferUse use_of(const CacheStore& op) { return {{op.keys, op.values}}; }
BufferUse use_of(const Attention& op) { return {{op.queries}, {op.output}}; }
BufferUse use_of(const Convolution& op) { return with_output({}, op.channels, true); }
BufferUse use_of(const DeltaRule& op) { return {{op.input, op.betas, op.decays}, {op.output}}; }
BufferUse use_of(const KeepOutputRows& /*op*/) { return {}; }

BufferUse use_of(const Matmul& op) {
  BufferUse use{{op.input}};
  for (const Matmul::Product& product : op.products) use = with_output(use, product.output, product.accumulate);
  return use;
}

BufferUse use_of(const Rope& op) {
  BufferUse use;
  for (const Rope::Target& target : op.targets) use = with_output(use, target.heads, true);
  return use;
}

}  // namespace

BufferUse buffer_use(const Op& op) {
  return std::visit([](const auto& each) { return use_of(each); }, op);
}

}  // namespace quern
