#include "backend/cpu/work_division.h"

#include "base/arithmetic.h"

namespace quern::cpu {
namespace {

// A piece of attention needs enough queries to pay for expanding the keys, and few enough to keep their results in L2.
constexpr int kLeastPieceQueries = 64;
constexpr int kMaxPieceQueries = 384;

/// The first and the size of one of `parts` even parts.
std::pair<int, int> even_part(int64_t total, int64_t parts, int64_t part) {
  const auto first = static_cast<int>(total * part / parts);
  return {first, static_cast<int>(total * (part + 1) / parts) - first};
}

}  // namespace

bool keeps_busy(int64_t pieces, int threads) { return 5 * pieces > 4 * round_up(pieces, threads); }

ProductDivision::ProductDivision(std::span<ProductJob> jobs, Shape shape, Crew crew)
    : jobs_(jobs), shape_(shape), crew_(crew) {
  // More columns reuse the inputs better, and more rows the expanded weights.
  constexpr Grain kGrains[] = {{kMaxTileColumns, kMaxTileRows},
                               {kMaxTileColumns, 256},
                               {kMaxTileColumns, 128},
                               {64, 128},
                               {32, 128},
                               {1, 128},
                               {1, 48},
                               {1, kFinestRows}};
  streamed_bytes_ = kStreamedTileBytes;
  for (const Grain& grain : kGrains) {
    grain_ = grain;
    count_tiles();
    const bool is_fine = grain.columns == 1;
    if (is_fine ? keeps_busy(tiles(), crew.threads) : tiles() >= crew.threads * kPiecesPerThread) return;
    streamed_bytes_ /= 4;
  }
}

int ProductDivision::strips_per_tile(const ProductJob& job) const {
  if (job.rows > kFewRows) return std::max(1, grain_.columns / shape_.strip_columns);
  const int most = kMaxTileRows * kMaxTileColumns / kFewRows / shape_.strip_columns;
  return std::min<int>(most, streamed_bytes_ / shape_.strip_bytes + 1);
}

void ProductDivision::count_tiles() {
  int64_t tiles = 0;
  for (ProductJob& job : jobs_) {
    tiles += ceil_div(ceil_div(job.strips, crew_.nodes), strips_per_tile(job)) * ceil_div(job.rows, grain_.rows);
    job.end_tile = tiles;
  }
}

ProductDivision::Tile ProductDivision::tile(int64_t index) const {
  const int64_t node = index / jobs_.back().end_tile;
  index %= jobs_.back().end_tile;
  const auto job = std::ranges::upper_bound(jobs_, index, {}, &ProductJob::end_tile);
  if (job != jobs_.begin()) index -= job[-1].end_tile;
  const int64_t row_parts = ceil_div(job->rows, grain_.rows);
  const auto [first_row, rows] = even_part(job->rows, row_parts, index % row_parts);
  const int64_t node_strips = ceil_div(job->strips, crew_.nodes);
  const int strips = strips_per_tile(*job);
  const int64_t first = node * node_strips + index / row_parts * strips;
  const int64_t left = std::min<int64_t>(job->strips, (node + 1) * node_strips) - first;
  return {&*job, static_cast<int>(first), static_cast<int>(std::clamp<int64_t>(left, 0, strips)),
          job->first_row + first_row, rows};
}

int AttentionDivision::Shape::max_piece_rows() const { return std::max(kMaxExactRows, kMaxPieceQueries / group); }

AttentionDivision::AttentionDivision(const Pass& pass, Shape shape, int threads, Cut* cuts)
    : pass_(pass), shape_(shape), cuts_(cuts, pass.runs.size()) {
  const int even_rows = pass.size() * shape.heads / (threads * kPiecesPerThread);
  int piece_rows = std::min(shape.max_piece_rows(), std::max({even_rows, kLeastPieceQueries / shape.group, 1}));
  // The finer cuts read the same keys more often, so they are only for threads that would else be idle.
  for (cut_runs(piece_rows); piece_rows > 1 && !keeps_busy(pieces(), threads);) cut_runs(piece_rows /= 2);
  while (group_parts_ < shape.group && !keeps_busy(pieces(), threads)) {
    do ++group_parts_;
    while (shape.group % group_parts_ != 0);
  }
}

void AttentionDivision::cut_runs(int piece_rows) {
  int64_t end_part = 0;
  int64_t partials = 0;
  for (size_t index = 0; index < cuts_.size(); ++index) {
    const Pass::Run run = pass_.runs[index];
    const auto [first_span, end_span] = shape_.spans(&pass_.rows[run.first_row], run.rows);
    const bool by_spans = !run.is_prompt() && end_span - first_span > 1;
    const auto parts = static_cast<int>(by_spans ? end_span - first_span : ceil_div(run.rows, piece_rows));
    cuts_[index] = {by_spans, parts, end_part += parts, partials};
    if (by_spans) partials += parts * run.rows;
  }
}

AttentionDivision::Piece AttentionDivision::piece(int64_t index) const {
  const int head_parts = shape_.heads * group_parts_;
  const auto cut = std::ranges::upper_bound(cuts_, index / head_parts, {}, &Cut::end_part);
  index -= (cut->end_part - cut->parts) * head_parts;
  const auto run = static_cast<int>(cut - cuts_.begin());
  const auto part = static_cast<int>(index % cut->parts);
  const int query_heads = shape_.group / group_parts_;
  Piece piece{run, pass_.runs[run], static_cast<int>(index / cut->parts) * query_heads, query_heads, part};
  if (cut->by_spans) return piece;
  // Later rows see more keys, so late and early parts take turns.
  const auto [first, rows] =
      even_part(piece.rows.rows, cut->parts, part % 2 == 1 ? part / 2 : cut->parts - 1 - part / 2);
  piece.rows = {piece.rows.first_row + first, rows};
  return piece;
}

}  // namespace quern::cpu
