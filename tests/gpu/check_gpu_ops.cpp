// Holds each op on a device against the reference back end.
//
//   check_gpu_ops DEVICE [OPTION...]
//
//   --as-large-gpu, --as-small-gpu  make any device take the shapes of kernel that those would
//   --brief                         runs few rows, for a simulator
//   --only=CASE, --except=CASE      choose among the cases

#include <iostream>
#include <set>

#include "backend/gpu/gpu_backend.h"
#include "backend/gpu/plugins.h"
#include "base/stopwatch.h"
#include "support/op_cases.h"

namespace quern {
namespace {

using Options = std::set<std::string>;

class GpuOps final : public OpCases {
 public:
  GpuOps(const gpu::FoundDevice& found, gpu::Processor& processor, bool is_brief)
      : found_(found), processor_(processor), is_brief_(is_brief) {}

  static std::vector<Case> all() {
    std::vector<Case> cases = OpCases::all();
    cases.push_back(
        {"SplitsWeightsAmongAllocations", static_cast<void (OpCases::*)()>(&GpuOps::splits_weights_among_allocations)});
    return cases;
  }

 private:
  std::unique_ptr<Backend> make_backend(const Program& whole, Capacity capacity) const override {
    return gpu::make_backend(whole, capacity, processor_, pool_);
  }

  /// The experts' matrices and the table each take several allocations, and the buffers one.
  void splits_weights_among_allocations() {
    constexpr int kRows = 70;
    const Buffer output = add_experts(kF32, 16, 1);
    const Tensor& table = random.matrix(kF32, 256, 300, 0.125);
    const Buffer embedded = program.add_buffer(256);
    const Buffer logits = program.add_buffer(300);
    program.ops.emplace_back(Embed{&table, embedded});
    program.ops.emplace_back(Matmul{embedded, {}, {{{&table}, logits}}});
    gpu::DeviceInfo narrow = processor_.info();
    narrow.limits.largest_allocation = 160 << 10;
    gpu::Processor processor(found_.open(narrow));
    const auto make = [&](const Program& whole, Capacity capacity) {
      return gpu::make_backend(whole, capacity, processor, pool_);
    };
    for (const Buffer& checked : {output, logits}) {
      for (const int batch : {1, kRows})
        expect_near(run(checked, kRows, batch, make), run_reference(checked, kRows), checked.width, kRounding * 10);
    }
  }

  int input_peak(const Format& /*format*/) const override { return 127; }

  bool has_half_tiles() const { return processor_.info().limits.matrix_sub_group > 0; }

  /// The deviation of a sum of products whose factors are rounded to F16. Each moves by up to 2^-11 of itself, and has
  /// a mean square of 1/3.
  static double half_deviation(int terms) { return 0x1p-11 * std::sqrt(2.0 / 3 * terms) / 3; }

  std::optional<double> product_rounding(const Format& format, int columns) const override {
    return has_half_tiles() && &format != &kF32 ? std::optional(4 * half_deviation(columns)) : std::nullopt;
  }

  /// An error in a score moves the result by at most half as much. Then shares and values are rounded too.
  double attention_rounding(int size) const override {
    return has_half_tiles() ? 4 * kScoreScale * half_deviation(size) / 2 + 0x1p-10 : kRounding;
  }

  void check(Buffer output, int rows, double tolerance, std::optional<double> prompt_tolerance) const override {
    if (is_brief_) rows = std::min(rows, 70);
    const std::vector<float> expected = run_reference(output, rows);
    // Each size of batch is another kernel to compile, which cases that go through every format cannot afford.
    for (const int batch : subject.empty() && !is_brief_ ? std::vector{1, 2, 8, 29, rows} : std::vector{1, 4, rows}) {
      const int count = is_brief_ ? std::min(rows, batch + 1) : rows;
      try {
        expect_near(run(output, count, batch), std::span(expected).first(count * output.width), output.width,
                    std::max(tolerance, batch > 8 ? prompt_tolerance.value_or(0) : 0));
      } catch (const Error& error) {
        fail("in batches of ", batch, ": ", error.what());
      }
    }
  }

  const gpu::FoundDevice& found_;
  gpu::Processor& processor_;
  bool is_brief_;
  mutable ThreadPool pool_{1};
};

gpu::DeviceInfo posing(gpu::DeviceInfo info, const Options& options) {
  if (options.contains("--as-large-gpu")) {
    info.kind = gpu::DeviceInfo::Kind::kDiscrete;
    info.limits.compute_units = 8;
    info.limits.local_bytes = std::min(info.limits.local_bytes, 48 << 10);
  } else if (options.contains("--as-small-gpu")) {
    info.kind = gpu::DeviceInfo::Kind::kIntegrated;
    info.limits = {.largest_allocation = info.limits.largest_allocation};
  }
  return info;
}

int check_ops(const std::string& device, const Options& options) {
  const std::optional<gpu::FoundDevice> found = gpu::choose_device(device);
  if (!found) fail("there is no GPU; name a device");
  gpu::Processor processor(found->open(posing(found->info, options)));
  std::cout << found->info.title() << ", " << found->info.driver << '\n';
  for (const std::string& note : processor.try_features()) fail(note);

  const bool is_narrowed =
      std::ranges::any_of(options, [](const std::string& option) { return option.starts_with("--only="); });
  int passed = 0;
  int failed = 0;
  for (const auto& [name, run] : GpuOps::all()) {
    if (is_narrowed ? !options.contains(concat("--only=", name)) : options.contains(concat("--except=", name)))
      continue;
    const Stopwatch stopwatch;
    try {
      (GpuOps(*found, processor, options.contains("--brief")).*run)();
      std::cout << "ok   " << name << " (" << std::lround(stopwatch.seconds()) << " s)" << std::endl;
      ++passed;
    } catch (const Error& error) {
      std::cout << "FAIL " << name << ": " << error.what() << std::endl;
      ++failed;
    }
  }
  std::cout << passed << " passed, " << failed << " failed\n";
  return failed == 0 && passed > 0 ? 0 : 1;
}

}  // namespace
}  // namespace quern

int main(int argc, char** argv) try {
  if (argc < 2) quern::fail("name a device, or auto");
  return quern::check_ops(argv[1], {argv + 2, argv + argc});
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
