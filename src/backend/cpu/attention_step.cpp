#include <algorithm>
#include <numbers>

#include "backend/cpu/steps.h"

namespace quern::cpu {
namespace {

/// Each span of keys gives a partial result on its own, and these merge in order. So the outcome has the same bits
/// whether one task walks all spans or many tasks take one each.
class AttentionStep {
 public:
  AttentionStep(const Attention& op, Resources resources)
      : op_(op),
        kernels_(resources.kernels),
        workspace_(resources.workspace),
        layout_(workspace_.head_layout(op.cache_layer)),
        cached_heads_(workspace_.program.cache_layers[op.cache_layer].heads),
        group_(op.queries.width / layout_.size / cached_heads_) {
    const int64_t queries = kMaxRunRows * group_;
    resources.workspace.per_worker.need(Carver::room_for<float>(queries * layout_.size) +
                                        Carver::room_for<int>(queries) +
                                        2 * Carver::room_for<float>(queries * layout_.partial_floats()));
    resources.workspace.shared.need(Carver::room_for<float>(split_offset(workspace_.max_spans(), 0, 0)));
  }

  void operator()(Worker& worker, const Pass& pass) const {
    const int64_t tasks = std::ssize(pass.attention_tasks);
    worker.for_each(cached_heads_ * tasks, [&](int64_t index) {
      run_task(pass, pass.attention_tasks[index % tasks], static_cast<int>(index / tasks), worker.index());
    });
    if (!pass.splits_keys) return;
    worker.for_each(cached_heads_ * pass.size(), [&](int64_t index) {
      merge_spans(pass, static_cast<int>(index % pass.size()), static_cast<int>(index / pass.size()));
    });
  }

 private:
  /// A task's queries are the `group_` heads of its first row, then those of the next row, and so on.
  void run_task(const Pass& pass, const AttentionTask& task, int head, int worker) const {
    const int count = task.rows * group_;
    const int stride = layout_.partial_floats();
    Carver scratch(workspace_.per_worker.copy(worker));
    auto* queries = scratch.take<float>(count * layout_.size);
    auto* visible = scratch.take<int>(count);
    auto* totals = scratch.take<float>(count * stride);
    auto* partials = scratch.take<float>(count * stride);
    for (int row = 0; row < task.rows; ++row) {
      std::copy_n(group_of(op_.queries, task.first_row + row, head), group_ * layout_.size,
                  queries + row * group_ * layout_.size);
    }

    const Row* rows = &pass.rows[task.first_row];
    for (int span = task.first_span; span < task.end_span; ++span) {
      for (int q = 0; q < count; ++q)
        visible[q] = std::min(kSpanKeys, rows[q / group_].position + 1 - span * kSpanKeys);
      const int first = std::upper_bound(visible, visible + count, 0) - visible;
      float* results = pass.splits_keys ? split_partials(span, head, task.first_row) : span == 0 ? totals : partials;
      AttentionPiece piece{
          .head = layout_,
          .queries = queries + first * layout_.size,
          .query_count = count - first,
          .scale = op_.scale * std::numbers::log2e_v<float>,
          .visible_keys = visible + first,
          .partials = results + first * stride,
      };
      find_pages(piece, rows[task.rows - 1], span, head);
      kernels_.attend(piece);
      if (results != partials) continue;
      for (int q = first; q < count; ++q) kernels_.merge_partial(layout_, totals + q * stride, partials + q * stride);
    }
    if (pass.splits_keys) return;
    for (int row = 0; row < task.rows; ++row) finish(totals + row * group_ * stride, task.first_row + row, head);
  }

  /// The pages of a span, and of the span that this worker probably reads next: the following one, or after the last,
  /// the next head's first.
  void find_pages(AttentionPiece& piece, const Row& last_row, int span, int head) const {
    const int last_page = last_row.position / kPageTokens;
    const auto page = [&](int index, int of_head) {
      return workspace_.cached_head(last_row.pages[std::min(index, last_page)], op_.cache_layer, of_head);
    };
    const bool is_last = (span + 1) * kSpanPages > last_page;
    for (int i = 0; i < kSpanPages; ++i) {
      piece.pages[i] = page(span * kSpanPages + i, head);
      piece.next_pages[i] =
          is_last ? page(i, std::min(head + 1, cached_heads_ - 1)) : page((span + 1) * kSpanPages + i, head);
    }
  }

  void merge_spans(const Pass& pass, int row, int head) const {
    float* totals = split_partials(0, head, row);
    for (int span = 1; span <= pass.rows[row].position / kSpanKeys; ++span) {
      for (int q = 0; q < group_; ++q) {
        const int offset = q * layout_.partial_floats();
        kernels_.merge_partial(layout_, totals + offset, split_partials(span, head, row) + offset);
      }
    }
    finish(totals, row, head);
  }

  void finish(const float* totals, int row, int head) const {
    for (int q = 0; q < group_; ++q) {
      kernels_.finish_attention(layout_, totals + q * layout_.partial_floats(),
                                group_of(op_.output, row, head) + q * layout_.size);
    }
  }

  /// The query heads of a row that share a cached head.
  float* group_of(const Buffer& buffer, int row, int head) const {
    return workspace_.row(buffer, row) + head * group_ * layout_.size;
  }

  int64_t split_offset(int64_t span, int head, int row) const {
    return ((span * cached_heads_ + head) * kMaxSplitRows + row) * group_ * layout_.partial_floats();
  }
  float* split_partials(int span, int head, int row) const {
    return reinterpret_cast<float*>(workspace_.shared.copy(0)) + split_offset(span, head, row);
  }

  const Attention& op_;
  const Kernels& kernels_;
  const Workspace& workspace_;
  HeadLayout layout_;
  int cached_heads_;
  int group_;  ///< query heads for each cached head
};

}  // namespace

Step make_step(const Attention& op, Resources resources) { return AttentionStep(op, resources); }

}  // namespace quern::cpu
