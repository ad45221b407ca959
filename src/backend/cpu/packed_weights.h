#pragma once

#include <map>

#include "backend/cpu/processor.h"
#include "base/mapping.h"
#include "ops/program.h"

namespace quern::cpu {

struct PackedMatrix {
  const Tensor* source;
  const MatrixKernels* kernels;
  int rows;
  int columns;
  int strips;
  int node_strips;           ///< how many of them lie on each node
  int64_t offset;            ///< of the first of those, in the node's memory
  int64_t strip_stride = 0;  ///< there
  int64_t strip_bytes = 0;

  /// Of a strip's first columns, which end with a slice or with the strip.
  int64_t packed_bytes(int64_t count) const {
    return count / source->format->block_weights * kernels->packed_block_bytes +
           ceil_div(count, kSliceColumns) * kernels->packed_slice_bytes;
  }
};

/// A program's matrices in the layout of one tier, laid end to end so that a token reads them as one stream. The
/// strips of a group's matrices alternate. Each NUMA node holds its part of every matrix.
///
/// Strips that do not fit in memory stay in the file, and are packed each time that they are used.
class PackedWeights {
 public:
  PackedWeights(const Program& program, Processor& processor);

  /// Packs what fits in `room` bytes. Lets go of a mapped file's pages as it reads them, so that the weights are never
  /// in memory twice.
  void load(int64_t room);

  /// Leaves as much more in the file as it takes to fit in `room` bytes.
  void shrink(int64_t room);

  /// Null for a tensor that no op multiplies by.
  const PackedMatrix* find(const Tensor* tensor) const;

  /// Null if that strip is only in the file. Of one node's strips, those come last.
  uint8_t* strip(const PackedMatrix& matrix, int index) const;

  /// Packs some columns of a strip from the file.
  void pack(const PackedMatrix& matrix, int strip, int first_column, int columns, uint8_t* target) const;

  int64_t bytes_left_in_file() const { return (node_bytes_ - held_bytes_) * processor_.nodes.count; }

 private:
  void add(const MatrixGroup& group);
  int64_t bytes_to_hold(int64_t room) const;
  std::span<const uint8_t> file_bytes(const PackedMatrix& matrix, int first_strip, int end_strip) const;

  Processor& processor_;
  std::map<const Tensor*, PackedMatrix> matrices_;
  std::vector<Mapping> memory_;  ///< for each node, as are these sizes
  int64_t dense_bytes_ = 0;      ///< the experts' come after
  int64_t node_bytes_ = 0;
  int64_t held_bytes_ = 0;
};

}  // namespace quern::cpu
