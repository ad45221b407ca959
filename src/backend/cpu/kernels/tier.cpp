// Compiled once for each tier, with QUERN_TIER naming its namespace and QUERN_TIER_HEADER its vector header.

// When g++ moves a loop's test to its end, it copies the integer accumulators on every turn.
#ifndef __clang__
#pragma GCC optimize("no-tree-ch")
#endif

#include "backend/cpu/kernels/block_matrix.h"
#include "backend/cpu/kernels/float_attention.h"
#include "backend/cpu/kernels/probes.h"
#include "backend/cpu/kernels/recurrent.h"
#include "backend/cpu/kernels/rows.h"
#include "backend/cpu/kernels/word_attention.h"
#include "backend/cpu/kernels/word_matrix.h"

namespace quern::cpu::QUERN_TIER {
namespace {

template <const Format& Source>
constexpr MatrixKernels matrix_kernels() {
  if constexpr (Source.storage == Storage::kBlocks) {
    return BlockMatrix<Source>::kKernels;
  } else {
    MatrixKernels kernels = FloatMatrix<Source.storage>::kKernels;
    if constexpr (FloatMatrix<Source.storage>::kHasSteps)
      kernels.for_prompts = {{sizeof(WordSlice), round_slices}, multiply_as_words<Source.storage>};
    return kernels;
  }
}

template <size_t... Index>
constexpr Kernels all_kernels(std::index_sequence<Index...> /*formats*/) {
  return {
      .strip_rows = kStripRows,
      .matrix = {matrix_kernels<*kFormats[Index]>()...},
      .finish_product = finish_product,
      .rms_norm = rms_norm,
      .add_scaled = add_scaled,
      .gate = gate,
      .rotate_adjacent = rotate_adjacent,
      .rotate_halves = rotate_halves,
      .store_head = store_head,
      .few_queries = FloatAttention::kKernels,
      .many_queries = kHasWordProducts ? WordAttention::kKernels : FloatAttention::kKernels,
      .merge_partial = merge_partial,
      .convolve = convolve,
      .apply_delta_rule = apply_delta_rule,
      .highest = highest,
      .first_reaching = first_reaching,
      .sum_exponentials = sum_exponentials,
      .only_read = only_read,
      .only_multiply = multiply_in_registers<false>,
      .multiply_and_add = multiply_in_registers<true>,
  };
}

}  // namespace

extern constinit const Kernels kKernels = all_kernels(std::make_index_sequence<kFormats.size()>{});

}  // namespace quern::cpu::QUERN_TIER
