// Compiled once for each tier, with QUERN_TIER naming its namespace and QUERN_TIER_HEADER its vector header.

#include "backend/cpu/kernels/attention.h"
#include "backend/cpu/kernels/block_matrix.h"
#include "backend/cpu/kernels/float_matrix.h"
#include "backend/cpu/kernels/rows.h"

namespace quern::cpu::QUERN_TIER {
namespace {

template <const Format& Source>
constexpr MatrixKernels matrix_kernels() {
  if constexpr (Source.storage == Storage::kBlocks) {
    return BlockMatrix<Source>::kKernels;
  } else {
    return FloatMatrix<Source.storage>::kKernels;
  }
}

template <size_t... Index>
constexpr Kernels all_kernels(std::index_sequence<Index...> /*formats*/) {
  return {
      .strip_rows = kStripRows,
      .matrix = {matrix_kernels<*kFormats[Index]>()...},
      .finish_product = finish_product,
      .rms_norm = rms_norm,
      .rotate_adjacent = rotate_adjacent,
      .rotate_halves = rotate_halves,
      .store_head = store_head,
      .attend = attend,
      .merge_partial = merge_partial,
      .finish_attention = finish_attention,
  };
}

}  // namespace

extern constinit const Kernels kKernels = all_kernels(std::make_index_sequence<kFormats.size()>{});

}  // namespace quern::cpu::QUERN_TIER
