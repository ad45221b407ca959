#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <numeric>
#include <random>

#include "base/error.h"
#include "base/stopwatch.h"
#include "cli/commands.h"
#include "cli/shared_flags.h"
#include "cli/terminal.h"

namespace quern::cli {
namespace {

using Json = nlohmann::ordered_json;

/// Reads `prompt` tokens and then generates `generated`, after `depth` tokens that are not timed.
struct Test {
  int prompt;
  int generated;
  int depth;

  int64_t context() const { return int64_t{depth} + prompt + generated; }

  std::string name() const {
    const std::string work = generated == 0 ? concat("pp", prompt)
                             : prompt == 0  ? concat("tg", generated)
                                            : concat("pp", prompt, "+tg", generated);
    return depth == 0 ? work : concat(work, " @ d", depth);
  }
};

struct Spread {
  double mean;
  double deviation;
};

Spread spread_of(const std::vector<double>& samples) {
  const double mean = std::reduce(samples.begin(), samples.end()) / samples.size();
  double squares = 0;
  for (const double sample : samples) squares += (sample - mean) * (sample - mean);
  return {mean, std::sqrt(squares / std::max<size_t>(1, samples.size() - 1))};
}

/// The seconds that each repetition took. As in llama-bench, the tokens are random and nothing is sampled.
std::vector<double> time_test(Session& session, const Test& test, int repetitions) {
  std::mt19937 random;
  std::vector<Token> tokens(test.context());
  for (Token& token : tokens) token = static_cast<Token>(random() % session.model().info().vocabulary_size);
  const auto timed = std::span(tokens).subspan(test.depth);
  const auto time_once = [&](int generated) {
    session.rewind(test.depth);
    session.read(std::span(tokens).first(test.depth).subspan(session.tokens().size()));
    session.checkpoint();
    const Stopwatch stopwatch;
    if (test.prompt > 0) session.predict(timed.first(test.prompt));
    for (int i = 0; i < generated; ++i) session.predict(timed.subspan(test.prompt + i, 1));
    return stopwatch.seconds();
  };
  time_once(std::min(test.generated, 1));  // to warm up
  std::vector<double> seconds(repetitions);
  for (double& each : seconds) each = time_once(test.generated);
  return seconds;
}

/// Under llama-bench's field names.
Json result_of(const Session& session, const std::string& path, int micro_batch, const Test& test,
               const std::vector<double>& seconds) {
  std::vector<double> rates;
  std::vector<int64_t> nanoseconds;
  for (const double each : seconds) {
    rates.push_back((test.prompt + test.generated) / each);
    nanoseconds.push_back(std::llround(each * 1e9));
  }
  const ModelInfo& model = session.model().info();
  return {
      {"model_filename", path},
      {"model_type", model.family + " " + model.weight_type},
      {"model_size", model.weight_bytes},
      {"model_n_params", model.parameters},
      {"backends", concat("CPU ", session.tier())},
      {"n_threads", session.options().threads},
      {"n_ubatch", micro_batch},
      {"type_k", session.options().key_type},
      {"type_v", session.options().value_type},
      {"n_prompt", test.prompt},
      {"n_gen", test.generated},
      {"n_depth", test.depth},
      {"avg_ns", std::llround(spread_of(seconds).mean * 1e9)},
      {"stddev_ns", std::llround(spread_of(seconds).deviation * 1e9)},
      {"avg_ts", spread_of(rates).mean},
      {"stddev_ts", spread_of(rates).deviation},
      {"samples_ns", nanoseconds},
      {"samples_ts", rates},
  };
}

/// llama-bench's Markdown table, a row at a time.
class Table {
 public:
  explicit Table(bool shows_micro_batch) : shows_micro_batch_(shows_micro_batch) {}

  void add(const Test& test, const Json& result) {
    if (std::exchange(is_empty_, false)) {
      print_row("model", "size", "params", "backend", "threads", "n_ubatch", "test", "t/s");
      const auto right = [](int width) { return std::string(width - 1, '-') + ":"; };
      print_row(std::string(16, '-'), right(10), right(10), std::string(12, '-'), right(7), right(8), right(15),
                right(20));
    }
    const double parameters = result["model_n_params"];
    print_row(result["model_type"], format_bytes(result["model_size"]),
              parameters < 1e9 ? fmt::format("{:.2f} M", parameters / 1e6) : fmt::format("{:.2f} B", parameters / 1e9),
              result["backends"], result["n_threads"].dump(), result["n_ubatch"].dump(), test.name(),
              fmt::format("{:.2f} ± {:.2f}", result["avg_ts"].get<double>(), result["stddev_ts"].get<double>()));
  }

 private:
  using Cell = const std::string&;
  void print_row(Cell model, Cell size, Cell parameters, Cell backend, Cell threads, Cell micro_batch, Cell test,
                 Cell rate) const {
    write_text(fmt::format("| {:16} | {:>10} | {:>10} | {:12} | {:>7} |{} {:>15} | {:>20} |\n", model, size, parameters,
                           backend, threads, shows_micro_batch_ ? fmt::format(" {:>8} |", micro_batch) : "", test,
                           rate));
  }

  bool shows_micro_batch_;
  bool is_empty_ = true;
};

std::string to_text(const Json& json, int indent) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace) + "\n";
}

struct TestFlags {
  explicit TestFlags(Flags& flags) {
    flags.section("Tests (each takes a list with commas)");
    flags.add("-p,--n-prompt", "N", &prompts, "tokens of a prompt to read; 0 for none (default: 512)");
    flags.add("-n,--n-gen", "N", &generations, "tokens to generate; 0 for none (default: 128)");
    flags.add("-pg,--prompt-gen", "P,N", &pairs, "a prompt and then generation, timed together");
    flags.add("-d,--n-depth", "N", &depths, "tokens that are in the context beforehand (default: 0)");
  }

  std::vector<Test> tests() const {
    if (pairs.size() % 2 != 0) fail("-pg takes two numbers, such as 512,128");
    std::vector<Test> tests;
    for (const int depth : depths) {
      for (const int prompt : prompts) tests.push_back({prompt, 0, depth});
      for (const int generated : generations) tests.push_back({0, generated, depth});
      for (size_t i = 0; i < pairs.size(); i += 2) tests.push_back({pairs[i], pairs[i + 1], depth});
    }
    for (const Test& test : tests) {
      if (std::min({test.prompt, test.generated, test.depth}) < 0 || test.context() > INT32_MAX)
        fail("there cannot be a test ", test.name());
    }
    std::erase_if(tests, [](const Test& test) { return test.prompt + test.generated == 0; });
    if (tests.empty()) fail("there is nothing to time: -p and -n are both 0");
    return tests;
  }

  std::vector<int> prompts{512};
  std::vector<int> generations{128};
  std::vector<int> pairs;
  std::vector<int> depths{0};
};

}  // namespace

void commands::bench(Flags& flags) {
  int repetitions = 5;
  int batch = INT32_MAX;
  std::string format = "md";
  std::vector<int> thread_counts{0};
  std::vector<int> micro_batches{SessionOptions().micro_batch};
  flags.add("-r,--repetitions", "N", &repetitions, "how often to time each test (default: 5)");
  flags.add_choice("-o,--output", {"md", "json", "jsonl"}, &format, "the form of the results (default: md)");
  flags.add("-b,--batch-size", "N", &batch, "a further limit on the tokens in one pass");
  SessionOptions options;
  add_cache_flags(flags, options);
  accept_tuning_flags(flags);
  ModelFlags model_flags(flags);
  TestFlags test_flags(flags);
  flags.add("-t,--threads", "N", &thread_counts, "threads (default: the physical cores that the process may use)");
  flags.add("-ub,--ubatch-size", "N", &micro_batches,
            concat("the most tokens in one pass (default: ", micro_batches.front(), ")"));
  flags.parse();

  if (repetitions < 1) fail("-r must be at least 1, not ", repetitions);
  const std::vector<Test> tests = test_flags.tests();
  options.context = static_cast<int>(std::ranges::max(tests, {}, &Test::context).context());
  const std::string path = model_flags.path();
  const Model model(path);
  Table table(micro_batches.size() > 1);
  Json results = Json::array();
  for (const int micro_batch : micro_batches) {
    for (const int threads : thread_counts) {
      options.micro_batch = std::min(micro_batch, batch);
      options.threads = threads_or_default(threads);
      Session session(model, options);
      for (const Test& test : tests) {
        results.push_back(
            result_of(session, path, std::min(micro_batch, batch), test, time_test(session, test, repetitions)));
        if (format == "md") table.add(test, results.back());
        if (format == "jsonl") write_text(to_text(results.back(), -1));
      }
    }
  }
  if (format == "json") write_text(to_text(results, 2));
}

}  // namespace quern::cli
