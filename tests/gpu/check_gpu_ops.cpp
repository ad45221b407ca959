// Holds each op on a device against the reference back end.
//
//   check_gpu_ops DEVICE [as-found|as-large-gpu|as-small-gpu] [CASE...]
//
// The limits of a large and of a small GPU make any device take the shapes of kernel that those would.

#include <iostream>

#include "backend/gpu/gpu_backend.h"
#include "backend/gpu/plugins.h"
#include "base/stopwatch.h"
#include "support/op_cases.h"

namespace quern {
namespace {

class GpuOps final : public OpCases {
 public:
  explicit GpuOps(gpu::Processor& processor) : processor_(processor) {}

 private:
  std::unique_ptr<Backend> make_backend(const Program& whole, Capacity capacity) const override {
    return gpu::make_backend(whole, capacity, processor_, pool_);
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
    const std::vector<float> expected = run_reference(output, rows);
    // Each size of batch is another kernel to compile, which cases that go through every format cannot afford.
    for (const int batch : subject.empty() ? std::vector{1, 2, 8, 29, rows} : std::vector{1, 4, rows}) {
      try {
        expect_near(run(output, rows, batch), expected, output.width,
                    std::max(tolerance, batch > 8 ? prompt_tolerance.value_or(0) : 0));
      } catch (const Error& error) {
        fail("in batches of ", batch, ": ", error.what());
      }
    }
  }

  gpu::Processor& processor_;
  mutable ThreadPool pool_{1};
};

gpu::DeviceInfo posing(gpu::DeviceInfo info, const std::string& pose) {
  if (pose == "as-found") return info;
  info.kind = gpu::DeviceInfo::Kind::kDiscrete;
  gpu::Limits& limits = info.limits;
  if (pose == "as-large-gpu") {
    limits.compute_units = 8;
    limits.local_bytes = std::min(limits.local_bytes, 48 << 10);
  } else if (pose == "as-small-gpu") {
    limits = {.largest_allocation = limits.largest_allocation};
  } else {
    fail("there is no pose ", pose);
  }
  return info;
}

int check_ops(const std::vector<std::string>& arguments) {
  const std::optional<gpu::FoundDevice> found = gpu::choose_device(arguments.empty() ? "auto" : arguments[0]);
  if (!found) fail("there is no GPU; name a device");
  gpu::Processor processor(found->open(posing(found->info, arguments.size() > 1 ? arguments[1] : "as-found")));
  std::cout << found->info.title() << ", " << found->info.driver << '\n';
  for (const std::string& note : processor.try_features()) fail(note);

  const auto names = std::span(arguments).subspan(std::min<size_t>(2, arguments.size()));
  int passed = 0;
  int failed = 0;
  for (const auto& [name, run] : OpCases::all()) {
    if (!names.empty() && std::ranges::count(names, name) == 0) continue;
    const Stopwatch stopwatch;
    try {
      (GpuOps(processor).*run)();
      std::cout << "ok   " << name << " (" << std::lround(stopwatch.seconds()) << " s)" << std::endl;
      ++passed;
    } catch (const Error& error) {
      std::cout << "FAIL " << name << ": " << error.what() << std::endl;
      ++failed;
    }
  }
  std::cout << passed << " passed, " << failed << " failed\n";
  return failed == 0 && passed > 0 && passed >= std::ssize(names) ? 0 : 1;
}

}  // namespace
}  // namespace quern

int main(int argc, char** argv) {
  try {
    return quern::check_ops({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
