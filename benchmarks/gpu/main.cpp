// Times a device on generated weights.
//
//   gpu_benchmark [DEVICE [LAYERS]]
//
// LAYERS is 32 on a GPU, and 1 on a CPU's runtime. With 0, only attention is timed.

#include <iostream>

#include "backend/gpu/plugins.h"
#include "bench.h"

int main(int argc, char** argv) try {
  using namespace quern;
  const std::optional<gpu::FoundDevice> found = gpu::choose_device(argc > 1 ? argv[1] : "auto");
  if (!found) fail("there is no GPU; name a device");
  const bool is_cpu = found->info.is_cpu();
  gpu::Processor processor(found->open(found->info));
  std::cout << found->info.title() << ", " << found->info.driver << std::endl;
  for (const std::string& note : processor.try_features()) std::cout << note << std::endl;

  ThreadPool pool(std::clamp<int>(std::thread::hardware_concurrency(), 1, 8));
  const bench::Bench bench{processor, pool, is_cpu ? 3 : 9};
  if (const int layers = argc > 2 ? std::stoi(argv[2]) : is_cpu ? 1 : 32; layers > 0) bench::time_model(bench, layers);
  for (const int tokens : {512, 2048}) bench::time_attention(bench, tokens);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
