#pragma once

#include <memory>

#include "ops/program.h"
#include "support/random_tensors.h"

namespace quern {

/// The cases that every back end is held against the reference on. They need no test library, so that they also build
/// on a machine that has only a GPU's toolchain. A case fails by throwing.
class OpCases {
 public:
  struct Case {
    const char* name;
    void (OpCases::*run)();
  };
  static std::vector<Case> all();

  virtual ~OpCases() = default;

 protected:
  using MakeBackend = std::function<std::unique_ptr<Backend>(const Program& program, Capacity capacity)>;

  static constexpr int kTokens = 47;
  /// What F32 sums of a few hundred terms may lose, relative to the root of the terms' summed squares.
  static constexpr float kRounding = 2e-5;
  static constexpr float kScoreScale = 0.7F;

  virtual std::unique_ptr<Backend> make_backend(const Program& whole, Capacity capacity) const = 0;

  /// Runs the program in batches of several sizes. A prompt may round more only if it has a tolerance of its own.
  virtual void check(Buffer output, int rows, double tolerance, std::optional<double> prompt_tolerance) const = 0;

  /// The largest code of an input to this format.
  virtual int input_peak(const Format& format) const = 0;
  /// What a prompt's product may lose, if anything, where weights and inputs are at most 1.
  virtual std::optional<double> product_rounding(const Format& format, int columns) const = 0;
  /// What a prompt's attention may lose, where queries, keys and values are at most 1.
  virtual double attention_rounding(int size) const = 0;

  /// `output` for `rows` positions, which are read `batch` at a time. Pages that have left the window are used again.
  std::vector<float> run(Buffer output, int rows, int batch, const MakeBackend& make = {}) const;
  std::vector<float> run_reference(Buffer output, int rows) const;
  void expect_near(std::span<const float> got, std::span<const float> expected, int width, double tolerance) const;

  /// A buffer that holds a row of `values` for each token.
  Buffer input(const std::vector<float>& values);
  Buffer random_input(int width) { return input(random.values(width * kTokens)); }

  // Each returns its op's output.
  Buffer add_attention(int heads, CacheLayer layer, float soft_cap = 0, const std::vector<float>& sinks = {});
  Buffer add_delta_rule(int key_size, int value_size);
  Buffer add_experts(const Format& format, int count, int used);

  CacheFormats formats;
  RandomTensors random;
  Program program;
  std::string_view subject;  ///< of the part of a case that is running, for its errors

 private:
  /// Then starts a new program.
  void expect_like_reference(Buffer output, int rows, double tolerance, std::optional<double> prompt_tolerance = {});
  std::vector<float> exact_values(int width, const Format& format);

  void multiplies_by_every_format();
  void an_outlier_coarsens_only_its_own_32_inputs();
  void products_of_mixed_formats_share_an_input();
  void multiplies_more_rows_than_one_task_takes();
  void gates_a_normalized_input();
  void gates_block_formats();
  void embeds_from_a_table_that_is_also_multiplied();
  void passes_on_an_input_that_is_not_finite();
  void rotates_heads();
  void applies_each_activation();
  void caps_a_product();
  void normalizes_runs_of_embedded_columns();
  void routes_rows_to_experts();
  void routes_to_the_first_of_equal_experts();
  void attends_over_pages_and_spans();
  void attends_within_a_window_with_sinks_and_a_cap();
  void attends_from_each_cache_format();
  void convolves();
  void applies_the_delta_rule();
  void multiplies_inputs_beyond_the_range_of_halves();
  void attends_with_the_widest_heads();
  void keeps_sequences_apart();
};

}  // namespace quern
