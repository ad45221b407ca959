#include <algorithm>
#include <cmath>

#include "backend/cpu/product.h"

namespace quern::cpu {
namespace {

/// Each row's choice of an expert gets a place, such that an expert's places stand together. The products then run on
/// places as dense ones do on rows, and each row sums its results in the order of its choices.
class ExpertsStep {
 public:
  ExpertsStep(const Experts& op, Resources resources)
      : op_(op),
        resources_(resources),
        hidden_width_(static_cast<int>(op.experts.front().up.weights->rows())),
        input_forms_(op.input.width),
        hidden_forms_(hidden_width_) {
    for (const Experts::Expert& expert : op.experts) {
      ups_.emplace_back(expert.up, Product::Finish{.gate = &expert.gate, .activation = op.activation}, input_forms_,
                        resources);
      downs_.emplace_back(expert.down, Product::Finish{}, hidden_forms_, resources);
    }
    Carver measure(nullptr);
    carve(measure, resources.workspace.max_rows());
    resources.workspace.shared.need(measure.used());
    resources.workspace.per_worker.need(sizeof(float) * std::max(op.input.width, kMaxTaskRows * kMaxTaskColumns));
  }

  void operator()(Worker& worker, const Pass& pass) const {
    const int rows = pass.size();
    Carver carver(resources_.workspace.shared.copy(0));
    const Memory memory = carve(carver, rows);
    auto* own = reinterpret_cast<float*>(resources_.workspace.per_worker.copy(worker.index()));

    worker.for_each(rows, [&](int64_t row) { choose(row, memory.choices + row * op_.used); });
    worker.for_each(1, [&](int64_t /*task*/) { assign_places(rows * op_.used, memory); });
    worker.for_each(rows, [&](int64_t row) {
      const Choice* choices = memory.choices + row * op_.used;
      input_forms_.prepare(normalized_row(resources_, op_.input, row, op_.norm, own), memory.inputs, choices[0].place);
      for (int rank = 1; rank < op_.used; ++rank)
        input_forms_.copy_row(memory.inputs, choices[0].place, choices[rank].place);
    });
    multiply(worker, ups_, memory, memory.inputs, own, memory.results);
    worker.for_each(rows * op_.used, [&](int64_t place) {
      hidden_forms_.prepare(memory.results + place * hidden_width_, memory.hidden, place);
    });
    multiply(worker, downs_, memory, memory.hidden, own, memory.results);
    worker.for_each(rows, [&](int64_t row) {
      for (int rank = 0; rank < op_.used; ++rank) {
        const Choice& choice = memory.choices[row * op_.used + rank];
        resources_.kernels.add_scaled(memory.results + int64_t{choice.place} * op_.output.width, choice.weight,
                                      rank > 0 || op_.accumulate ? 1 : 0, op_.output.width,
                                      resources_.workspace.row(op_.output, row));
      }
    });
  }

 private:
  struct Choice {
    int expert;
    float weight;
    int place;
  };
  /// Places of one expert, no more than a task takes.
  struct Share {
    int expert;
    int first_place;
    int places;
  };
  struct Memory {
    Choice* choices;  ///< [row][rank]
    int* next_places;
    int* share_count;
    Share* shares;
    PreparedRows inputs;
    PreparedRows hidden;
    float* results;  ///< of the first products, and then of the second
  };

  Memory carve(Carver& carver, int64_t rows) const {
    const int64_t places = rows * op_.used;
    const int64_t experts = std::ssize(op_.experts);
    return {
        .choices = carver.take<Choice>(places),
        .next_places = carver.take<int>(experts),
        .share_count = carver.take<int>(1),
        .shares = carver.take<Share>(experts + places / kMaxTaskRows),
        .inputs = {carver.take<uint8_t>(places * input_forms_.row_bytes()), places},
        .hidden = {carver.take<uint8_t>(places * hidden_forms_.row_bytes()), places},
        .results = carver.take<float>(places * std::max(hidden_width_, op_.output.width)),
    };
  }

  void choose(int64_t row, Choice* choices) const {
    const float* scores = resources_.workspace.row(op_.scores, row);
    for (int expert = 0; expert < op_.scores.width; ++expert) {
      int rank = std::min(expert, op_.used);
      for (; rank > 0 && scores[expert] > choices[rank - 1].weight; --rank) {
        if (rank < op_.used) choices[rank] = choices[rank - 1];
      }
      if (rank < op_.used) choices[rank] = {expert, scores[expert]};
    }
    const float highest = choices[0].weight;
    float total = 0;
    for (Choice& choice : std::span(choices, op_.used)) total += choice.weight = std::exp(choice.weight - highest);
    for (Choice& choice : std::span(choices, op_.used)) choice.weight *= op_.experts[choice.expert].scale / total;
  }

  void assign_places(int places, const Memory& memory) const {
    const std::span choices(memory.choices, places);
    std::fill_n(memory.next_places, op_.experts.size(), 0);
    for (const Choice& choice : choices) ++memory.next_places[choice.expert];
    *memory.share_count = 0;
    for (int expert = 0, first = 0; expert < std::ssize(op_.experts); ++expert) {
      const int count = std::exchange(memory.next_places[expert], first);
      for (int done = 0; done < count; done += kMaxTaskRows) {
        memory.shares[(*memory.share_count)++] = {expert, first + done, std::min(kMaxTaskRows, count - done)};
      }
      first += count;
    }
    for (Choice& choice : choices) choice.place = memory.next_places[choice.expert]++;
  }

  static void multiply(Worker& worker, const std::vector<Product>& products, const Memory& memory, PreparedRows input,
                       float* sums, float* output) {
    const std::span shares(memory.shares, *memory.share_count);
    const int strips = products.front().strips();
    const int most_places = std::ranges::max(shares, {}, &Share::places).places;
    const int task_strips =
        products.front().strips_per_task(strips * std::ssize(shares), most_places, worker.threads());
    const int64_t groups = ceil_div(strips, task_strips);
    worker.for_each(std::ssize(shares) * groups, [&](int64_t task) {
      const Share& share = shares[task / groups];
      products[share.expert].compute(
          {static_cast<int>(task % groups * task_strips), task_strips, share.first_place, share.places}, input, sums,
          output);
    });
  }

  const Experts& op_;
  Resources resources_;
  int hidden_width_;
  InputForms input_forms_;
  InputForms hidden_forms_;
  std::vector<Product> ups_;
  std::vector<Product> downs_;
};

}  // namespace

Step make_step(const Experts& op, Resources resources) { return ExpertsStep(op, resources); }

}  // namespace quern::cpu
