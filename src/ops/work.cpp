#include "ops/work.h"

#include <cmath>

#include "ops/buffer_use.h"

namespace quern {
namespace {

Work product_work(const Tensor& matrix, double reads, int64_t rows) {
  return {std::llround(reads * matrix.bytes()), 2 * rows * matrix.rows() * matrix.columns()};
}

Work attention_work(const Attention& op, const CacheLayer& layer, CacheFormats formats, const Pass& pass) {
  const auto keys_seen = [&](const Row& row) {
    return layer.window == 0 ? row.position + 1 : std::min(row.position + 1, layer.window);
  };
  Work work;
  for (const Row& row : pass.rows) work.operations += int64_t{4} * op.queries.width * keys_seen(row);
  for (const Pass::Run& run : pass.runs)
    work.bytes += (keys_seen(pass.rows[run.first_row]) + run.rows - 1) * layer.token_bytes(formats);
  return work;
}

}  // namespace

Work work_of(const Op& op, const Program& program, CacheFormats formats, const Pass& pass,
             std::optional<int> chosen_experts) {
  const int64_t rows = pass.size();
  Work work;
  if (const auto* experts = std::get_if<Experts>(&op)) {
    const auto count = static_cast<double>(experts->experts.size());
    const double chosen = chosen_experts ? *chosen_experts : count * (1 - std::pow(1 - experts->used / count, rows));
    for (const Tensor* matrix : matrices_of(op)) work += product_work(*matrix, chosen, rows * experts->used);
  } else if (const auto* attention = std::get_if<Attention>(&op)) {
    work = attention_work(*attention, program.cache_layers[attention->cache_layer], formats, pass);
  } else if (const auto* rule = std::get_if<DeltaRule>(&op)) {
    const int64_t state = int64_t{rule->key_size} * rule->output.width;
    work = {kF32.bytes(state * std::ssize(pass.runs)), 6 * state * rows};
  } else if (const std::vector<const Tensor*> matrices = matrices_of(op); !matrices.empty()) {
    for (const Tensor* matrix : matrices) work += product_work(*matrix, 1, rows);
  } else {
    const BufferUse use = buffer_use(op);
    for (const Buffer& buffer : use.read.empty() ? use.written : use.read)
      work.bytes += kF32.bytes(rows * buffer.width);
  }
  return work;
}

}  // namespace quern
