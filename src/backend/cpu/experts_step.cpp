#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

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
        runner_(resources),
        hidden_width_(static_cast<int>(op.experts.front().up.weights->rows())),
        input_forms_(op.input.width),
        hidden_forms_(hidden_width_) {
    for (const Experts::Expert& expert : op.experts) {
      runner_.admit(ups_.emplace_back(expert.up, Product::Finish{.gate = &expert.gate, .activation = op.activation},
                                      input_forms_, resources));
      runner_.admit(downs_.emplace_back(expert.down, Product::Finish{}, hidden_forms_, resources));
    }
    for (const int rows : {1, resources.workspace.max_rows()}) {
      Carver shared(nullptr);
      Carver own(nullptr);
      carve(shared, own, rows);
      resources.workspace.shared.need(shared.used());
      resources.workspace.per_worker.need(own.used());
    }
  }

  void operator()(Worker& worker, const Pass& pass) const {
    const int rows = pass.size();
    Carver shared(resources_.workspace.shared.copy(0));
    Carver own(resources_.workspace.per_worker.copy(worker.index()));
    const Memory memory = carve(shared, own, rows);
    // It is quicker for every worker to route one row than to wait for it.
    const auto for_each_row = [&](const auto& task) { rows == 1 ? task(0) : worker.for_each(rows, task); };

    for_each_row([&](int64_t row) { choose(row, memory); });
    assign_places(pass, memory);
    if (worker.index() == 0) resources_.workspace.chosen_experts = count_chosen(memory);
    for_each_row([&](int64_t row) { prepare_input(row, memory); });
    runner_.run(worker, list_jobs(ups_, memory), memory.inputs);
    for_each_part(worker, rows * op_.used, hidden_forms_.slices(), [&](int64_t place, int first, int end) {
      hidden_forms_.prepare(memory.results + place * hidden_width_, memory.hidden, place, first, end);
    });
    runner_.run(worker, list_jobs(downs_, memory), memory.hidden);
    for_each_columns(worker, rows, op_.output.width,
                     [&](int row, int first, int columns) { sum_results(row, first, columns, memory); });
  }

 private:
  struct Choice {
    int expert;
    float weight;
  };
  struct Memory {
    Choice* choices;  ///< [row][rank]
    PreparedRows inputs;
    PreparedRows hidden;
    float* results;  ///< of the first products, and then of the second
    // Every worker has its own of the rest.
    int* places;      ///< for each choice
    int* end_places;  ///< for each expert, of its other rows and then of its prompt rows
    ProductJob* jobs;
    float* scores;
    float* normalized;
  };

  Memory carve(Carver& shared, Carver& own, int64_t rows) const {
    const int64_t places = rows * op_.used;
    Carver& routing = rows == 1 ? own : shared;
    return {
        .choices = routing.take<Choice>(places),
        .inputs = {routing.take<uint8_t>(places * input_forms_.row_bytes()), places},
        .hidden = {shared.take<uint8_t>(places * hidden_forms_.row_bytes()), places},
        .results = shared.take<float>(places * std::max(hidden_width_, op_.output.width)),
        .places = own.take<int>(places),
        .end_places = own.take<int>(2 * std::ssize(op_.experts)),
        .jobs = own.take<ProductJob>(2 * std::ssize(op_.experts)),
        .scores = own.take<float>(op_.scores.width),
        .normalized = own.take<float>(op_.input.width),
    };
  }

  void choose(int64_t row, const Memory& memory) const {
    const int experts = op_.scores.width;
    std::copy_n(resources_.workspace.row(op_.scores, row), experts, memory.scores);
    const std::span choices(memory.choices + row * op_.used, op_.used);
    for (Choice& choice : choices) {
      choice.weight = resources_.kernels.highest(memory.scores, experts);
      choice.expert = resources_.kernels.first_reaching(memory.scores, experts, choice.weight);
      memory.scores[choice.expert] = -std::numeric_limits<float>::infinity();
    }
    const float highest = choices[0].weight;
    float total = 0;
    for (Choice& choice : choices) total += choice.weight = std::exp(choice.weight - highest);
    for (Choice& choice : choices) choice.weight *= op_.experts[choice.expert].scale / total;
  }

  void assign_places(const Pass& pass, const Memory& memory) const {
    const std::span next(memory.end_places, 2 * op_.experts.size());
    const auto count_choices = [&] {
      for (const Pass::Run& run : pass.runs) {
        for (int i = run.first_row * op_.used; i < (run.first_row + run.rows) * op_.used; ++i)
          memory.places[i] = next[2 * memory.choices[i].expert + run.is_prompt()]++;
      }
    };
    std::ranges::fill(next, 0);
    count_choices();
    std::exclusive_scan(next.begin(), next.end(), next.begin(), 0);
    count_choices();
  }

  int count_chosen(const Memory& memory) const {
    int count = 0;
    for (int i = 1; i < 2 * std::ssize(op_.experts); i += 2)
      count += memory.end_places[i] > (i == 1 ? 0 : memory.end_places[i - 2]);
    return count;
  }

  void prepare_input(int64_t row, const Memory& memory) const {
    const int* places = memory.places + row * op_.used;
    input_forms_.prepare(normalized_row(resources_, op_.input, row, op_.norm, memory.normalized), memory.inputs,
                         places[0], 0, input_forms_.slices());
    for (int rank = 1; rank < op_.used; ++rank) input_forms_.copy_row(memory.inputs, places[0], places[rank]);
  }

  static std::span<ProductJob> list_jobs(const std::vector<Product>& products, const Memory& memory) {
    std::span<ProductJob> jobs(memory.jobs, 0);
    for (int i = 0, first = 0; i < 2 * std::ssize(products); first = memory.end_places[i++]) {
      if (const int end = memory.end_places[i]; end > first)
        products[i / 2].add_job(jobs, memory.results, first, end - first, i % 2 == 1);
    }
    return jobs;
  }

  void sum_results(int row, int first, int columns, const Memory& memory) const {
    for (int rank = 0; rank < op_.used; ++rank) {
      const int choice = row * op_.used + rank;
      resources_.kernels.add_scaled(memory.results + int64_t{memory.places[choice]} * op_.output.width + first,
                                    memory.choices[choice].weight, rank > 0 || op_.accumulate ? 1 : 0, columns,
                                    resources_.workspace.row(op_.output, row) + first);
    }
  }

  const Experts& op_;
  Resources resources_;
  ProductRunner runner_;
  int hidden_width_;
  InputForms input_forms_;
  InputForms hidden_forms_;
  std::vector<Product> ups_;
  std::vector<Product> downs_;
};

}  // namespace

Step make_step(const Experts& op, Resources resources) { return ExpertsStep(op, resources); }

}  // namespace quern::cpu
