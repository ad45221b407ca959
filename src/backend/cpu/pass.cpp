#include "backend/cpu/pass.h"

#include <algorithm>

#include "backend/cpu/kernel_table.h"

namespace quern::cpu {

void Pass::assign(Batch batch, bool outputs_only) {
  rows.clear();
  batch_rows.clear();
  for (int index = 0; index < std::ssize(batch); ++index) {
    if (outputs_only && !batch[index].wants_logits) continue;
    rows.push_back(batch[index]);
    batch_rows.push_back(index);
  }

  splits_keys = size() <= kMaxSplitRows &&
                std::any_of(rows.begin(), rows.end(), [](const Row& row) { return row.position >= kSpanKeys; });
  attention_tasks.clear();
  for (int first = 0, end = 0; first < size(); first = end) {
    while (end < size() && end - first < kMaxRunRows && rows[end].pages == rows[first].pages) ++end;
    const int spans = rows[end - 1].position / kSpanKeys + 1;
    const int step = splits_keys ? 1 : spans;
    for (int span = 0; span < spans; span += step) attention_tasks.push_back({first, end - first, span, span + step});
  }
}

}  // namespace quern::cpu
