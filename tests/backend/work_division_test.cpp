// Holds the division of published models' work among more threads than a test machine has.

#include "backend/cpu/work_division.h"

#include <gtest/gtest.h>

#include <numeric>

#include "backend/cpu/cpu_backend.h"
#include "backend/cpu/packed_weights.h"
#include "support/random_tensors.h"

namespace quern::cpu {
namespace {

constexpr int kThreads = 64;
constexpr int kStripRows = 32;

/// The thread whose own run has a piece.
int owner(int64_t piece, int64_t pieces) { return static_cast<int>(((piece + 1) * kThreads - 1) / pieces); }

/// Before any thread helps another, none has more than a quarter above the mean, or else one piece above it.
void expect_even(const std::vector<int64_t>& costs, int64_t total) {
  ASSERT_EQ(std::reduce(costs.begin(), costs.end()), total);
  ASSERT_GT(costs.size(), kThreads * 4 / 5);
  std::vector<int64_t> loads(kThreads);
  for (size_t piece = 0; piece < costs.size(); ++piece) loads[owner(piece, std::ssize(costs))] += costs[piece];
  const double mean = static_cast<double>(total) / kThreads;
  EXPECT_LE(std::ranges::max(loads), std::max(1.25 * mean, mean + std::ranges::max(costs)));
}

struct Matrices {
  int columns;
  std::vector<int> outputs;
  bool is_gated = false;

  std::vector<ProductJob> jobs(int rows) const {
    std::vector<ProductJob> all;
    for (const int each : outputs) all.push_back({nullptr, nullptr, (each + kStripRows - 1) / kStripRows, 0, rows});
    return all;
  }
  ProductDivision::Shape shape() const {
    const int strip_columns = kStripRows * (is_gated ? 2 : 1);
    return {strip_columns, kQ4_0.bytes(int64_t{columns} * strip_columns)};
  }
};

std::vector<Matrices> published_matrices() {
  return {
      {1024, {2048, 1024, 1024}},
      {2048, {1024}},  // Qwen3 0.6B's attention
      {4096, {12288}, true},
      {12288, {4096}},  // Qwen3 8B's feed-forward
      {4096, {2880}},
      {2880, std::vector(4, 2880), true},  // gpt-oss's attention output and experts
      {2048, {256}},
      {2048, std::vector(8, 512), true},  // Qwen3.5's router and experts
      {3840, {262144}},                   // Gemma 3's output head
  };
}

TEST(WorkDivision, ProductsKeep64ThreadsEven) {
  for (const Matrices& matrices : published_matrices()) {
    for (const int rows : {1, 3, 16, 64, 512, 2048}) {
      SCOPED_TRACE(testing::Message() << matrices.columns << "x" << matrices.outputs[0] << ", " << rows << " rows");
      std::vector<ProductJob> jobs = matrices.jobs(rows);
      const ProductDivision division(jobs, matrices.shape(), {kThreads});
      const int64_t slices = ceil_div(matrices.columns, kSliceColumns);
      const EvenDivision sliced(division.tiles(), division.cuts_slices() ? slices : 1, kThreads);
      std::vector<int64_t> costs(division.cuts_slices() ? sliced.pieces() : division.tiles());
      for (int64_t piece = 0; piece < std::ssize(costs); ++piece) {
        const auto add = [&](int64_t index, int64_t first, int64_t end) {
          costs[piece] += (end - first) * division.tile(index).strips * division.tile(index).rows;
        };
        division.cuts_slices() ? sliced.visit(piece, add) : add(piece, 0, slices);
      }
      expect_even(costs, slices * rows * std::reduce(matrices.outputs.begin(), matrices.outputs.end()) / kStripRows);
    }
  }
}

TEST(WorkDivision, AttentionWithTwoCachedHeadsKeeps64ThreadsEven) {
  for (const auto& [sequences, rows, depth] : {std::tuple(1, 1, 1023),
                                               {1, 1, 5000},
                                               {1, 1, 32767},
                                               {1, 4, 2000},
                                               {16, 1, 100},
                                               {16, 1, 3000},
                                               {1, 16, 9000},
                                               {1, 512, 0},
                                               {1, 512, 31744}}) {
    SCOPED_TRACE(testing::Message() << sequences << " sequences of " << rows << " rows at " << depth);
    std::vector<Row> batch(sequences * rows);
    int64_t total = 0;
    for (int i = 0; i < std::ssize(batch); ++i) {
      batch[i] = {.position = depth + i % rows, .slot = i / rows};
      total += 16 * (batch[i].position + 1);
    }
    Pass pass;
    pass.assign(batch, false);
    std::vector<AttentionDivision::Cut> cuts(sequences);
    const AttentionDivision division(pass, {.heads = 2, .group = 8}, kThreads, cuts.data());
    std::vector<int64_t> costs(division.pieces());
    for (int64_t index = 0; index < division.pieces(); ++index) {
      const AttentionDivision::Piece piece = division.piece(index);
      for (const Row& row : std::span(batch).subspan(piece.rows.first_row, piece.rows.rows)) {
        const int keys = row.position + 1;
        costs[index] += piece.query_heads *
                        (cuts[piece.run].by_spans ? std::clamp(keys - piece.span * kSpanKeys, 0, kSpanKeys) : keys);
      }
    }
    expect_even(costs, total);
  }
}

/// In Qwen3.5's sizes. For one token, the ops that are cut into fewer pieces are over before a barrier would be.
TEST(WorkDivision, TheOtherOpsGiveEachOf64ThreadsAPiece) {
  RandomTensors random;
  Program program;
  const Buffer inputs = program.add_buffer(8192);
  const Buffer mixed = program.add_buffer(4096);
  const Buffer gates = program.add_buffer(4096);
  const Buffer keys = program.add_buffer(512);
  const Buffer factors = program.add_buffer(32);
  program.cache_layers = {{2, 256}};
  program.rotations = {{Rotation::Pairing::kHalves, std::vector(32, 1.0)}};
  program.logits = factors;
  program.ops = {Convolution{inputs, random.values(4 * 8192), {}, true},
                 DeltaRule{inputs, factors, factors, random.values(32), 16, 128, mixed},
                 Gate{gates, Activation::kSilu, mixed},
                 Embed{&random.matrix(kQ4_0, 4096, 1), mixed},
                 Normalize{mixed, RmsNorm{random.values(128), 1}, mixed},
                 Deinterleave{inputs, 256, mixed, gates},
                 Rope{{{mixed}, {keys}}, 256, 0},
                 CacheStore{keys, keys, 0}};
  Processor processor(chosen_tier(), kThreads);
  const auto backend = make_backend(program, {.rows = 32, .pages = 1}, processor);
  for (const auto& [rows, ops] : {std::pair(1, 3), {32, 8}}) {
    const int page = 0;
    std::vector<Row> batch(rows);
    for (int i = 0; i < rows; ++i) batch[i] = {0, i, &page};
    std::vector<OpCost> costs(program.ops.size());
    backend->costs = costs;
    backend->run(batch);
    for (int op = 0; op < ops; ++op) EXPECT_GE(costs[op].pieces, kThreads) << describe(program.ops[op]);
  }
}

TEST(WorkDivision, EvenPiecesCoverEveryUnitOnce) {
  for (const auto& [items, units] : {std::pair(1, 128), {32, 4}, {513, 7}}) {
    const EvenDivision division(items, units, kThreads);
    std::vector<int64_t> costs(division.pieces());
    int next = 0;
    for (int64_t piece = 0; piece < division.pieces(); ++piece) {
      division.visit(piece, [&, units = units](int item, int first, int end) {
        EXPECT_EQ(item * units + first, next);
        next += end - first;
        costs[piece] += end - first;
      });
    }
    expect_even(costs, items * units);
  }
}

class PlacementTest : public testing::Test {
 protected:
  PlacementTest() {
    const Buffer x = program.add_buffer(256);
    Matmul op{x};
    for (const int outputs : {8192, 1000})
      op.products.push_back({{&random.matrix(kQ4_0, x.width, outputs)}, program.add_buffer(outputs)});
    program.ops = {Experts{.experts = {{{&expert()}, {&expert()}, {&expert()}}}}, op};
  }

  const Tensor& expert() { return random.matrix(kQ4_0, 256, 4096); }

  RandomTensors random;
  Program program;
};

TEST_F(PlacementTest, EachThreadsWeightsLieOnItsNode) {
  std::vector<std::span<uint8_t>> memories(4);
  std::array<std::atomic<int>, 4> moved{};
  const Nodes nodes{4, [&](int node) { ++moved[node]; },
                    [&](std::span<uint8_t> pages, int node) { memories[node] = pages; }};
  Processor processor(chosen_tier(), kThreads, nodes);
  EXPECT_EQ(std::vector<int>(moved.begin(), moved.end()), (std::vector{15, 16, 16, 16}));
  PackedWeights weights(program, processor);
  weights.load(INT64_MAX);
  for (const int rows : {1, 512}) {
    std::vector<const PackedMatrix*> matrices;
    std::vector<ProductJob> jobs;
    for (const Matmul::Product& product : std::get<Matmul>(program.ops[1]).products) {
      matrices.push_back(weights.find(product.linear.weights));
      jobs.push_back({nullptr, nullptr, matrices.back()->strips, 0, rows});
    }
    const ProductDivision division(jobs, {processor.kernels().strip_rows, matrices[0]->strip_stride}, processor.crew());
    for (int64_t index = 0; index < division.tiles(); ++index) {
      const ProductDivision::Tile tile = division.tile(index);
      const std::span<uint8_t> own = memories[nodes.of_thread(owner(index, division.tiles()), kThreads)];
      for (int strip = tile.first_strip; strip < tile.first_strip + tile.strips; ++strip) {
        const uint8_t* address = weights.strip(*matrices[tile.job - jobs.data()], strip);
        ASSERT_TRUE(address >= own.data() && address < own.data() + own.size()) << rows << " rows, tile " << index;
      }
    }
  }
}

TEST_F(PlacementTest, ExpertsGoBackToTheFileFirstAndWhatIsHeldFits) {
  Processor processor(chosen_tier(), 1);
  PackedWeights weights(program, processor);
  const auto held = [&](bool of_experts) {
    int64_t bytes = 0;
    for (const MatrixGroup& group : program.matrix_groups()) {
      for (const Tensor* tensor : group.is_expert == of_experts ? group.matrices : std::vector<const Tensor*>{}) {
        const PackedMatrix& matrix = *weights.find(tensor);
        for (int i = 0; i < matrix.strips; ++i) bytes += weights.strip(matrix, i) == nullptr ? 0 : matrix.strip_bytes;
      }
    }
    return bytes;
  };
  weights.load(INT64_MAX);
  const int64_t dense = held(false);
  const int64_t experts = held(true);
  EXPECT_EQ(experts, 3 * kQ4_0.bytes(256 * 4096));
  weights.shrink(dense + experts - 1);
  EXPECT_EQ(held(false), dense);
  EXPECT_LT(held(true), experts);
  weights.shrink(dense / 2);
  EXPECT_EQ(held(true), 0);
  EXPECT_LE(held(false), dense / 2);
  EXPECT_GT(held(false), dense / 3);
}

}  // namespace
}  // namespace quern::cpu
