#include "quern/perplexity.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>
#include <utility>

#include "base/error.h"
#include "base/thread_pool.h"
#include "engine/model_parts.h"
#include "engine/scoring/log_probability_file.h"

namespace quern {
namespace {

constexpr int kShortestChunk = 3;
/// Saved log probabilities this low may be a row's floor, and are left out of the divergence, as in llama.cpp.
constexpr float kLowestCompared = -16;

Estimate mean_of(std::span<const double> values) {
  const auto count = static_cast<double>(values.size());
  const double mean = std::reduce(values.begin(), values.end()) / count;
  double squares = 0;
  for (const double value : values) squares += (value - mean) * (value - mean);
  return {mean, std::sqrt(squares / count / std::max(1.0, count - 1))};
}

Estimate perplexity_of(std::span<const double> losses) {
  const Estimate loss = mean_of(losses);
  return {std::exp(loss.value), std::exp(loss.value) * loss.standard_error};
}

void to_log_probabilities(std::span<float> logits) {
  const float highest = std::ranges::max(logits);
  double total = 0;
  for (const float logit : logits) total += std::exp(logit - highest);
  const auto log_total = static_cast<float>(std::log(total));
  for (float& logit : logits) logit = logit - highest - log_total;
}

/// A scored position, counted over all chunks.
struct Position {
  int64_t index;
  Token next;
  std::span<const float> log_probabilities;
};

/// Runs the chunks through the model, and returns the loss at each scored position. `visit` is called on many threads
/// for the positions of a pass, and then `after_pass` on one.
std::vector<double> score(const Model& model, const Chunks& chunks, const ScoringOptions& options,
                          const std::function<void(const Position&)>& visit, const std::function<void()>& after_pass) {
  const Tokenizer& tokenizer = model.parts().tokenizer;
  const int vocabulary_size = model.info().vocabulary_size;
  SessionOptions session_options = options.session;
  session_options.context = chunks.length;
  Session session(model, session_options);
  if (options.after_start) options.after_start(session);
  ThreadPool pool(session.options().threads);
  std::vector<double> losses;
  double total_loss = 0;

  for (int chunk = 0; chunk < chunks.count(); ++chunk) {
    const auto tokens = std::span(chunks.tokens).subspan(int64_t{chunk} * chunks.length, chunks.length);
    std::vector<Token> inputs(tokens.begin(), tokens.end() - 1);
    if (tokenizer.adds_bos()) inputs.front() = *tokenizer.bos();
    std::span<const Token> targets = tokens.last(chunks.scored_in_each());
    session.rewind(0);
    session.read(inputs, chunks.scored_in_each(), [&](std::span<float> logits) {
      const int64_t rows = std::ssize(logits) / vocabulary_size;
      const int64_t first = std::ssize(losses);
      losses.resize(first + rows);
      pool.run([&](ThreadPool::Worker& worker) {
        worker.for_each(rows, [&](int64_t row) {
          const std::span<float> values = logits.subspan(row * vocabulary_size, vocabulary_size);
          to_log_probabilities(values);
          losses[first + row] = -values[targets[row]];
          if (std::isfinite(losses[first + row])) visit({first + row, targets[row], values});
        });
      });
      total_loss = std::reduce(losses.begin() + first, losses.end(), total_loss);
      if (!std::isfinite(total_loss)) fail("the model computed logits that are not finite: its file may be damaged");
      targets = targets.subspan(rows);
      after_pass();
    });
    if (options.after_chunk) options.after_chunk(chunk + 1, chunks.count(), std::exp(total_loss / losses.size()));
  }
  return losses;
}

/// Keeps whole chunks only, and no more than are wanted.
Chunks limited(Chunks chunks, int wanted) {
  if (wanted == 0) fail("the number of chunks must not be 0");
  chunks.tokens.resize(int64_t{wanted < 0 ? chunks.count() : std::min(wanted, chunks.count())} * chunks.length);
  return chunks;
}

Chunks cut_into_chunks(const Model& model, std::string_view text, const ScoringOptions& options) {
  const int length = options.session.context == 0 ? model.info().trained_context : options.session.context;
  if (length < kShortestChunk) fail("perplexity needs a context of at least ", kShortestChunk, ", not ", length);
  Chunks chunks{length, model.parts().tokenizer.encode(text, {.parse_special = false})};
  if (chunks.count() < 2) {
    fail("the text has ", chunks.tokens.size(), " tokens, but a context of ", length, " needs at least ",
         int64_t{2} * length);
  }
  return limited(std::move(chunks), options.chunks);
}

}  // namespace

Estimate perplexity(const Model& model, std::string_view text, const ScoringOptions& options,
                    const std::filesystem::path& log_probabilities) {
  const Chunks chunks = cut_into_chunks(model, text, options);
  std::optional<LogProbabilityWriter> file;
  if (!log_probabilities.empty()) file.emplace(log_probabilities, chunks, model.info().vocabulary_size);

  std::vector<std::vector<uint8_t>> unwritten(chunks.scored_in_each());
  const auto encode = [&](const Position& position) {
    if (file) unwritten[position.index % unwritten.size()] = LogProbabilityWriter::encode(position.log_probabilities);
  };
  const auto write = [&] {
    for (std::vector<uint8_t>& row : unwritten) {
      if (!row.empty()) file->append(std::exchange(row, {}));
    }
  };
  const std::vector<double> losses = score(model, chunks, options, encode, write);
  if (file) file->commit();
  return perplexity_of(losses);
}

Divergence divergence(const Model& model, const std::filesystem::path& log_probabilities,
                      const ScoringOptions& options) {
  const LogProbabilityReader file(log_probabilities, model.info().vocabulary_size);
  const Chunks chunks = limited(file.chunks(), options.chunks);
  const int64_t positions = int64_t{chunks.count()} * chunks.scored_in_each();
  std::vector<double> base_losses(positions);
  std::vector<double> divergences(positions);
  std::vector<double> agreements(positions);
  const auto compare = [&](const Position& position) {
    const std::span<const float> ours = position.log_probabilities;
    const std::vector<float> base = file.row(position.index);
    double sum = 0;
    for (size_t i = 0; i < base.size(); ++i) {
      if (base[i] > kLowestCompared) sum += std::exp(base[i]) * (base[i] - ours[i]);
    }
    divergences[position.index] = sum;
    base_losses[position.index] = -base[position.next];
    agreements[position.index] =
        std::ranges::max_element(base) - base.begin() == std::ranges::max_element(ours) - ours.begin() ? 1 : 0;
  };
  const std::vector<double> losses = score(model, chunks, options, compare, [] {});
  const Estimate mean = mean_of(divergences);
  if (!std::isfinite(mean.value)) fail(log_probabilities.string(), " holds numbers that are not finite");
  std::sort(divergences.begin(), divergences.end());
  return {
      .perplexity = perplexity_of(losses),
      .base_perplexity = perplexity_of(base_losses),
      .mean = mean,
      .median = std::midpoint(divergences[(positions - 1) / 2], divergences[positions / 2]),
      .maximum = divergences.back(),
      .same_top_token = mean_of(agreements),
  };
}

}  // namespace quern
