#include <algorithm>
#include <limits>
#include <numbers>

#include "backend/cpu/steps.h"

namespace quern::cpu {
namespace {

constexpr float kLog2E = std::numbers::log2e_v<float>;

/// From here on, the queries of one cached head pay for expanding its keys.
constexpr int kManyQueries = 32;

/// Each span of keys gives a partial result on its own, and these merge in order. So the outcome has the same bits
/// whether one task walks all spans or many tasks take one each.
class AttentionStep {
 public:
  AttentionStep(const Attention& op, Resources resources)
      : op_(op),
        kernels_(resources.kernels),
        workspace_(resources.workspace),
        layout_(workspace_.head_layout(op.cache_layer)),
        query_heads_(op.queries.width / layout_.size),
        stride_(layout_.partial_floats()) {
    const CacheLayer& layer = workspace_.program.cache_layers[op.cache_layer];
    shape_ = {layer.heads, query_heads_ / layer.heads, layer.window};
    Carver measure(nullptr);
    carve(measure);
    resources.workspace.per_worker.need(measure.used());
    resources.workspace.shared.need(sizeof(float) * workspace_.max_spans() * kMaxExactRows * query_heads_ * stride_);
  }

  void operator()(Worker& worker, const Pass& pass) const {
    Carver carver(workspace_.per_worker.copy(worker.index()));
    const Memory memory = carve(carver);
    const AttentionDivision division(pass, shape_, worker.threads(), memory.cuts);
    worker.for_each(division.pieces(), [&](int64_t index) {
      const Piece piece = division.piece(index);
      memory.cuts[piece.run].by_spans ? attend_to_one_span(pass, piece, memory)
                                      : attend_to_all_spans(pass, piece, memory);
    });
    const std::span cuts(memory.cuts, pass.runs.size());
    if (std::ranges::any_of(cuts, &Cut::by_spans)) {
      for_each_columns(worker, std::ssize(cuts) * query_heads_, layout_.padded_size,
                       [&](int item, int first, int size) {
                         if (cuts[item / query_heads_].by_spans)
                           merge_spans(pass, item / query_heads_, item % query_heads_, {first, size}, memory);
                       });
    }
  }

 private:
  using Cut = AttentionDivision::Cut;
  using Piece = AttentionDivision::Piece;

  /// A piece's queries are the heads of its first row, then those of the next row, and so on.
  struct Memory {
    Cut* cuts;
    float* queries;
    KeyRange* visible;
    float* totals;
    float* partials;
    uint8_t* scratch;
  };

  Memory carve(Carver& carver) const {
    const int64_t queries = shape_.max_piece_rows() * shape_.group;
    return {
        carver.take<Cut>(workspace_.max_rows()), carver.take<float>(queries * layout_.padded_size),
        carver.take<KeyRange>(queries),          carver.take<float>(queries * stride_),
        carver.take<float>(queries * stride_),   carver.take<uint8_t>(attention_scratch_bytes(layout_.padded_size))};
  }

  void attend_to_one_span(const Pass& pass, const Piece& piece, const Memory& memory) const {
    const int span = shape_.spans(&pass.rows[piece.rows.first_row], piece.rows.rows).first + piece.span;
    prepare_queries(kernels_.few_queries, piece, memory);
    const AttentionPiece part = part_for(pass, piece, span, memory);
    kernels_.few_queries.attend(part);
    const auto first = static_cast<int>((part.partials - memory.partials) / stride_);
    for (int q = first; q < first + part.query_count; q += piece.query_heads) {
      const int64_t partial =
          memory.cuts[piece.run].first_partial + piece.span * piece.rows.rows + q / piece.query_heads;
      std::copy_n(memory.partials + q * stride_, piece.query_heads * stride_,
                  span_result(partial, piece.first_query_head));
    }
  }

  void attend_to_all_spans(const Pass& pass, const Piece& piece, const Memory& memory) const {
    const Pass::Run run = pass.runs[piece.run];
    const bool has_many = run.is_prompt() && run.rows * shape_.group >= kManyQueries;
    const AttentionKernels& kernels = has_many ? kernels_.many_queries : kernels_.few_queries;
    const int queries = piece.rows.rows * piece.query_heads;
    const Dimensions all{0, layout_.padded_size};
    prepare_queries(kernels, piece, memory);
    for (int q = 0; q < queries; ++q) begin(memory.totals + q * stride_, head_of(piece, q), all);
    const auto [first_span, end_span] = shape_.spans(&pass.rows[piece.rows.first_row], piece.rows.rows);
    for (int span = first_span; span < end_span; ++span) {
      const AttentionPiece part = part_for(pass, piece, span, memory);
      if (part.query_count == 0) continue;
      kernels.attend(part);
      float* totals = memory.totals + (part.partials - memory.partials);
      for (int q = 0; q < part.query_count; ++q)
        kernels_.merge_partial(layout_, all, totals + q * stride_, part.partials + q * stride_);
    }
    for (int q = 0; q < queries; ++q) finish(memory.totals + q * stride_, row_of(piece, q), head_of(piece, q), all);
  }

  void merge_spans(const Pass& pass, int run, int head, Dimensions dimensions, const Memory& memory) const {
    const auto [first_row, rows] = pass.runs[run];
    const int runs_first_span = shape_.spans(&pass.rows[first_row], rows).first;
    for (int row = 0; row < rows; ++row) {
      begin(memory.totals, head, dimensions);
      const auto [first_span, end_span] = shape_.spans(&pass.rows[first_row + row], 1);
      for (int span = first_span; span < end_span; ++span) {
        const int64_t partial = memory.cuts[run].first_partial + (span - runs_first_span) * rows + row;
        kernels_.merge_partial(layout_, dimensions, memory.totals, span_result(partial, head));
      }
      finish(memory.totals, first_row + row, head, dimensions);
    }
  }

  static int row_of(const Piece& piece, int query) { return piece.rows.first_row + query / piece.query_heads; }
  static int head_of(const Piece& piece, int query) { return piece.first_query_head + query % piece.query_heads; }

  void prepare_queries(const AttentionKernels& kernels, const Piece& piece, const Memory& memory) const {
    for (int q = 0; q < piece.rows.rows * piece.query_heads; ++q) {
      kernels.prepare_query(layout_, workspace_.row(op_.queries, row_of(piece, q)) + head_of(piece, q) * layout_.size,
                            memory.queries + q * layout_.padded_size);
    }
  }

  /// Covers those of the piece's queries that see any of the span.
  AttentionPiece part_for(const Pass& pass, const Piece& piece, int span, const Memory& memory) const {
    const std::span rows(&pass.rows[piece.rows.first_row], piece.rows.rows);
    const int start = span * kSpanKeys;
    int first = 0;
    int count = 0;
    for (const Row& row : rows) {
      const KeyRange keys{std::max(0, shape_.oldest_visible(row) - start),
                          std::min(kSpanKeys, row.position + 1 - start)};
      if (keys.end <= 0) first += piece.query_heads;
      if (keys.first >= keys.end) continue;
      std::fill_n(memory.visible + count, piece.query_heads, keys);
      count += piece.query_heads;
    }
    AttentionPiece part{
        .head = layout_,
        .queries = memory.queries + first * layout_.padded_size,
        .query_count = count,
        .scale = op_.scale * kLog2E,
        .soft_cap = op_.soft_cap * kLog2E,
        .visible = memory.visible,
        .scratch = memory.scratch,
        .partials = memory.partials + first * stride_,
    };
    // This worker probably reads the following span next, or after the last, the next head's first.
    const auto [first_span, end_span] = shape_.spans(rows.data(), piece.rows.rows);
    const bool is_last = span + 1 == end_span;
    const int head = piece.first_query_head / shape_.group;
    const auto page = [&](int index, int of_head) {
      const int held =
          std::clamp(index, shape_.oldest_visible(rows.front()) / kPageTokens, rows.back().position / kPageTokens);
      return workspace_.cached_head(rows.front(), held, op_.cache_layer, of_head);
    };
    for (int i = 0; i < kSpanPages; ++i) {
      part.pages[i] = page(span * kSpanPages + i, head);
      part.next_pages[i] =
          page((is_last ? first_span : span + 1) * kSpanPages + i, is_last ? (head + 1) % shape_.heads : head);
    }
    return part;
  }

  /// A query's total starts out as the partial result of its sink, so that it counts once.
  void begin(float* total, int head, Dimensions dimensions) const {
    std::fill_n(total + dimensions.first, dimensions.count, 0);
    total[layout_.highest_score()] =
        op_.sinks.empty() ? std::numeric_limits<float>::lowest() : op_.sinks[head] * kLog2E;
    total[layout_.weight_sum()] = op_.sinks.empty() ? 0 : 1;
  }

  void finish(const float* total, int row, int head, Dimensions dimensions) const {
    kernels_.add_scaled(total + dimensions.first, 1 / total[layout_.weight_sum()], 0,
                        std::min(dimensions.count, layout_.size - dimensions.first),
                        workspace_.row(op_.output, row) + head * layout_.size + dimensions.first);
  }

  float* span_result(int64_t partial, int head) const {
    return reinterpret_cast<float*>(workspace_.shared.copy(0)) + (partial * query_heads_ + head) * stride_;
  }

  const Attention& op_;
  const Kernels& kernels_;
  const Workspace& workspace_;
  HeadLayout layout_;
  AttentionDivision::Shape shape_{};
  int query_heads_;
  int stride_;  ///< between partial results
};

}  // namespace

Step make_step(const Attention& op, Resources resources) { return AttentionStep(op, resources); }

}  // namespace quern::cpu
