#include <algorithm>
#include <limits>
#include <numbers>

#include "backend/cpu/steps.h"

namespace quern::cpu {
namespace {

constexpr float kLog2E = std::numbers::log2e_v<float>;

// A task needs enough queries to pay for expanding the keys, and few enough to keep their results in L2.
constexpr int kManyQueries = 32;
constexpr int kMaxTaskQueries = 384;

/// Each span of keys gives a partial result on its own, and these merge in order. So the outcome has the same bits
/// whether one task walks all spans or many tasks take one each.
class AttentionStep {
 public:
  AttentionStep(const Attention& op, Resources resources)
      : op_(op),
        kernels_(resources.kernels),
        workspace_(resources.workspace),
        layer_(workspace_.program.cache_layers[op.cache_layer]),
        layout_(workspace_.head_layout(op.cache_layer)),
        group_(op.queries.width / layout_.size / layer_.heads),
        stride_(layout_.partial_floats()) {
    Carver measure(nullptr);
    carve(measure);
    resources.workspace.per_worker.need(measure.used());
    resources.workspace.shared.need(split_offset(workspace_.max_spans(), 0, 0) * int64_t{sizeof(float)});
  }

  void operator()(Worker& worker, const Pass& pass) const {
    // A few rows are too few tasks to occupy the threads, so their spans are shared out.
    const bool splits =
        pass.size() <= kMaxExactRows && std::ranges::max(pass.rows, {}, &Row::position).position >= kSpanKeys;
    const int even_rows = pass.size() * layer_.heads / (worker.threads() * kTasksPerThread);
    const int task_rows = std::min(max_task_rows(), std::max({even_rows, kMaxExactRows, 2 * kManyQueries / group_}));
    const auto tasks_of = [&](const Pass::Run& run) -> int {
      return splits ? spans_of(&pass.rows[run.first_row], run.rows).count() : ceil_div(run.rows, task_rows);
    };
    int64_t tasks = 0;
    for (const Pass::Run& run : pass.runs) tasks += tasks_of(run);

    Carver carver(workspace_.per_worker.copy(worker.index()));
    const Memory memory = carve(carver);
    worker.for_each(layer_.heads * tasks, [&](int64_t task) {
      const auto head = static_cast<int>(task / tasks);
      auto index = static_cast<int>(task % tasks);
      const Pass::Run* run = pass.runs.data();
      for (; index >= tasks_of(*run); ++run) index -= tasks_of(*run);
      if (splits) return attend_to_one_span(pass, *run, index, head, memory);
      const bool has_many = run->rows > kMaxExactRows && run->rows * group_ >= kManyQueries;
      const Pass::Run part{run->first_row + index * task_rows, std::min(task_rows, run->rows - index * task_rows)};
      attend_to_all_spans(has_many ? kernels_.many_queries : kernels_.few_queries, pass, part, head, memory);
    });
    if (!splits) return;
    worker.for_each(layer_.heads * pass.size(), [&](int64_t task) {
      merge_spans(pass, static_cast<int>(task % pass.size()), static_cast<int>(task / pass.size()), memory);
    });
  }

 private:
  /// A task's queries are the `group_` heads of its first row, then those of the next row, and so on.
  struct Memory {
    float* queries;
    KeyRange* visible;
    float* totals;
    float* partials;
    uint8_t* scratch;
  };
  struct Spans {
    int first;
    int end;

    int count() const { return end - first; }
  };

  int max_task_rows() const { return std::max(kMaxExactRows, kMaxTaskQueries / group_); }

  Memory carve(Carver& carver) const {
    const int64_t queries = max_task_rows() * group_;
    return {carver.take<float>(queries * layout_.padded_size), carver.take<KeyRange>(queries),
            carver.take<float>(queries * stride_), carver.take<float>(queries * stride_),
            carver.take<uint8_t>(attention_scratch_bytes(layout_.padded_size))};
  }

  int oldest_visible(const Row& row) const {
    return layer_.window == 0 ? 0 : std::max(0, row.position + 1 - layer_.window);
  }
  Spans spans_of(const Row* rows, int count) const {
    return {oldest_visible(rows[0]) / kSpanKeys, rows[count - 1].position / kSpanKeys + 1};
  }

  void attend_to_one_span(const Pass& pass, Pass::Run run, int index, int head, const Memory& memory) const {
    const int span = spans_of(&pass.rows[run.first_row], run.rows).first + index;
    prepare_queries(kernels_.few_queries, run, head, memory);
    kernels_.few_queries.attend(piece_for(pass, run, span, head, memory, split_partials(span, head, run.first_row)));
  }

  void attend_to_all_spans(const AttentionKernels& kernels, const Pass& pass, Pass::Run run, int head,
                           const Memory& memory) const {
    prepare_queries(kernels, run, head, memory);
    for (int row = 0; row < run.rows; ++row) begin(memory.totals + row * group_ * stride_, head);
    const Spans spans = spans_of(&pass.rows[run.first_row], run.rows);
    for (int span = spans.first; span < spans.end; ++span) {
      const AttentionPiece piece = piece_for(pass, run, span, head, memory, memory.partials);
      if (piece.query_count == 0) continue;
      kernels.attend(piece);
      float* totals = memory.totals + (piece.partials - memory.partials);
      for (int q = 0; q < piece.query_count; ++q)
        kernels_.merge_partial(layout_, totals + q * stride_, piece.partials + q * stride_);
    }
    for (int row = 0; row < run.rows; ++row) finish(memory.totals + row * group_ * stride_, run.first_row + row, head);
  }

  void merge_spans(const Pass& pass, int row, int head, const Memory& memory) const {
    begin(memory.totals, head);
    const Spans spans = spans_of(&pass.rows[row], 1);
    for (int span = spans.first; span < spans.end; ++span) {
      for (int q = 0; q < group_; ++q)
        kernels_.merge_partial(layout_, memory.totals + q * stride_, split_partials(span, head, row) + q * stride_);
    }
    finish(memory.totals, row, head);
  }

  void prepare_queries(const AttentionKernels& kernels, Pass::Run run, int head, const Memory& memory) const {
    for (int q = 0; q < run.rows * group_; ++q) {
      kernels.prepare_query(layout_, head_of(op_.queries, run.first_row + q / group_, head, q % group_),
                            memory.queries + q * layout_.padded_size);
    }
  }

  /// Covers those of the run's queries that see any of the span. `partials` has a place for all of them.
  AttentionPiece piece_for(const Pass& pass, Pass::Run run, int span, int head, const Memory& memory,
                           float* partials) const {
    const Row* rows = &pass.rows[run.first_row];
    const int start = span * kSpanKeys;
    int first = 0;
    int count = 0;
    for (int row = 0; row < run.rows; ++row) {
      const KeyRange keys{std::max(0, oldest_visible(rows[row]) - start),
                          std::min(kSpanKeys, rows[row].position + 1 - start)};
      if (keys.end <= 0) first += group_;
      if (keys.first >= keys.end) continue;
      std::fill_n(memory.visible + count, group_, keys);
      count += group_;
    }
    AttentionPiece piece{
        .head = layout_,
        .queries = memory.queries + first * layout_.padded_size,
        .query_count = count,
        .scale = op_.scale * kLog2E,
        .soft_cap = op_.soft_cap * kLog2E,
        .visible = memory.visible,
        .scratch = memory.scratch,
        .partials = partials + first * stride_,
    };
    // This worker probably reads the following span next, or after the last, the next head's first.
    const Spans spans = spans_of(rows, run.rows);
    const bool is_last = span + 1 == spans.end;
    const auto page = [&](int index, int of_head) {
      const int held =
          std::clamp(index, oldest_visible(rows[0]) / kPageTokens, rows[run.rows - 1].position / kPageTokens);
      return workspace_.cached_head(rows[0], held, op_.cache_layer, of_head);
    };
    for (int i = 0; i < kSpanPages; ++i) {
      piece.pages[i] = page(span * kSpanPages + i, head);
      piece.next_pages[i] =
          page((is_last ? spans.first : span + 1) * kSpanPages + i, is_last ? (head + 1) % layer_.heads : head);
    }
    return piece;
  }

  /// A row's totals start out as the partial result of its sinks, so that those count once.
  void begin(float* totals, int head) const {
    for (int q = 0; q < group_; ++q, totals += stride_) {
      std::fill_n(totals, layout_.padded_size, 0);
      totals[layout_.highest_score()] =
          op_.sinks.empty() ? std::numeric_limits<float>::lowest() : op_.sinks[head * group_ + q] * kLog2E;
      totals[layout_.weight_sum()] = op_.sinks.empty() ? 0 : 1;
    }
  }

  void finish(const float* totals, int row, int head) const {
    for (int q = 0; q < group_; ++q, totals += stride_) {
      kernels_.add_scaled(totals, 1 / totals[layout_.weight_sum()], 0, layout_.size, head_of(op_.output, row, head, q));
    }
  }

  /// One of a row's query heads that share a cached head.
  float* head_of(const Buffer& buffer, int row, int head, int q) const {
    return workspace_.row(buffer, row) + (head * group_ + q) * layout_.size;
  }

  int64_t split_offset(int64_t span, int head, int row) const {
    return ((span * layer_.heads + head) * kMaxExactRows + row) * group_ * stride_;
  }
  float* split_partials(int span, int head, int row) const {
    return reinterpret_cast<float*>(workspace_.shared.copy(0)) + split_offset(span, head, row);
  }

  const Attention& op_;
  const Kernels& kernels_;
  const Workspace& workspace_;
  CacheLayer layer_;
  HeadLayout layout_;
  int group_;   ///< query heads for each cached head
  int stride_;  ///< between partial results
};

}  // namespace

Step make_step(const Attention& op, Resources resources) { return AttentionStep(op, resources); }

}  // namespace quern::cpu
