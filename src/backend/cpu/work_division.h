#pragma once

// How steps cut their work into pieces. Each thread starts on an equal run of neighbouring pieces. No result depends
// on these choices.

#include <algorithm>
#include <span>

#include "backend/cpu/kernel_table.h"
#include "ops/pass.h"

namespace quern::cpu {

/// Enough for a thread that is done early to help the others.
constexpr int kPiecesPerThread = 8;

struct Crew {
  int threads;
  int nodes = 1;
};

/// Whether equal pieces leave the threads busy for most of the time that the last one takes.
bool keeps_busy(int64_t pieces, int threads);

/// For items that each have the same number of equal units, and can be cut between any two.
class EvenDivision {
 public:
  EvenDivision(int64_t items, int64_t units, int threads)
      : units_(units), total_(items * units), pieces_(std::min<int64_t>(total_, threads * kPiecesPerThread)) {}

  int64_t pieces() const { return pieces_; }

  /// Calls `use(item, first_unit, end_unit)` for each item that has units in the piece.
  template <class Use>
  void visit(int64_t piece, const Use& use) const {
    const int64_t end = total_ * (piece + 1) / pieces_;
    for (int64_t at = total_ * piece / pieces_; at < end; at += units_ - at % units_) {
      const int64_t first = at % units_;
      use(static_cast<int>(at / units_), static_cast<int>(first), static_cast<int>(std::min(units_, first + end - at)));
    }
  }

 private:
  int64_t units_;
  int64_t total_;
  int64_t pieces_;
};

// A tile's sums, and one slice of its input rows, share L2.
constexpr int kMaxTileRows = 512;
constexpr int kMaxTileColumns = 128;

/// With few rows, a tile has a few microseconds' worth of weights from memory instead, and at most one strip more.
constexpr int64_t kStreamedTileBytes = 96 << 10;

class Product;

/// A product with some consecutive input rows.
struct ProductJob {
  const Product* product;
  float* output;
  int strips;
  int first_row;
  int rows;
  bool is_prompt = false;
  int64_t end_tile = 0;  ///< for ProductDivision's own use
};

/// Cuts jobs into tiles. Each node's threads get the strips that lie on that node: the n-th part of every matrix.
class ProductDivision {
 public:
  struct Tile {
    const ProductJob* job;
    int first_strip;
    int strips;  ///< may be 0
    int first_row;
    int rows;
  };
  /// What the jobs' matrices have in common.
  struct Shape {
    int strip_columns;    ///< of sums, for each input row
    int64_t strip_bytes;  ///< roughly
  };

  /// The most rows in a tile when tiles are too few.
  static constexpr int kFinestRows = 12;

  ProductDivision(std::span<ProductJob> jobs, Shape shape, Crew crew);

  int64_t tiles() const { return crew_.nodes * jobs_.back().end_tile; }
  Tile tile(int64_t index) const;

  /// Whether even the finest tiles are too few, so that each slice of a tile's input must be a piece of its own.
  bool cuts_slices() const { return !keeps_busy(tiles(), crew_.threads); }

 private:
  struct Grain {
    int columns;
    int rows;
  };

  void count_tiles();
  int strips_per_tile(const ProductJob& job) const;

  std::span<ProductJob> jobs_;
  Shape shape_;
  Crew crew_;
  Grain grain_{};
  int64_t streamed_bytes_ = 0;
};

/// Cuts an Attention op's work by cached heads, by parts of the query heads that share one, and along each sequence:
/// a prompt by rows, and a few rows by spans of keys.
class AttentionDivision {
 public:
  struct Shape {
    int heads;   ///< cached ones
    int group;   ///< query heads for each
    int window;  ///< 0 for none

    int oldest_visible(const Row& row) const { return window == 0 ? 0 : std::max(0, row.position + 1 - window); }
    /// The spans that some consecutive rows see, from the first to the end.
    std::pair<int, int> spans(const Row* rows, int count) const {
      return {oldest_visible(rows[0]) / kSpanKeys, rows[count - 1].position / kSpanKeys + 1};
    }
    int max_piece_rows() const;
  };
  /// What the division notes of each run of the pass.
  struct Cut {
    bool by_spans;
    int parts;
    int64_t end_part;
    int64_t first_partial;  ///< its results for single spans, counted in rows, lie as [span][row] from here
  };
  struct Piece {
    int run;
    Pass::Run rows;
    int first_query_head;
    int query_heads;  ///< all of one cached head
    int span;         ///< counted from the run's first, if the run is cut by spans
  };

  /// `cuts` has room for one for each run.
  AttentionDivision(const Pass& pass, Shape shape, int threads, Cut* cuts);

  int64_t pieces() const { return cuts_.back().end_part * shape_.heads * group_parts_; }
  Piece piece(int64_t index) const;

 private:
  void cut_runs(int piece_rows);

  const Pass& pass_;
  Shape shape_;
  std::span<Cut> cuts_;
  int group_parts_ = 1;
};

}  // namespace quern::cpu
