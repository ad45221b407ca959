// Writes the source of each kernel that models of real shapes would build on a large GPU, for
// tools/check_gpu_code.py. The files are named KERNEL.SUBJECT.NUMBER.
//
//   write_kernels cuda|sycl FOLDER

#include <fstream>
#include <iostream>
#include <set>

#include "backend/gpu/gpu_backend.h"
#include "support/mock_device.h"
#include "support/random_tensors.h"

namespace quern {
namespace {

class Writer {
 public:
  Writer(std::string api, std::string folder) : api_(std::move(api)), folder_(std::move(folder)) {}

  void write_products(const Format& format) {
    Program program;
    const Buffer input = program.add_buffer(4096);
    const Buffer output = program.add_buffer(128);
    const Tensor& matrix = random_.matrix(format, input.width, output.width);
    program.ops = {Embed{&matrix, input},
                   Matmul{input, RmsNorm{random_.values(input.width), 1}, {{{&matrix}, output}}}};
    if (&format == &kQ4_K || &format == &kQ6_K) {
      program.ops.emplace_back(GatedMatmul{input, {}, {&matrix}, {&matrix}, output});
      program.ops.emplace_back(Matmul{input, {}, {{{&matrix, random_.values(output.width)}, output, true}}});
    }
    write(program, std::string(format.name));
  }

  void write_attention(int heads, CacheLayer layer, CacheFormats formats = {}) {
    Program program{.cache_layers = {layer}};
    const Buffer queries = program.add_buffer(heads * layer.head_size);
    const Buffer keys = program.add_buffer(layer.heads * layer.head_size);
    program.ops = {CacheStore{keys, keys, 0}, Attention{queries, queries, 0, 1}};
    write(program, concat(formats.keys->name, "x", layer.head_size), formats);
  }

  void write_delta_rule() {
    Program program;
    const Buffer rates = program.add_buffer(32);
    program.ops = {
        DeltaRule{program.add_buffer(8192), rates, rates, random_.values(32), 16, 128, program.add_buffer(4096)}};
    write(program, "128");
  }

 private:
  void write(Program program, const std::string& subject, CacheFormats formats = {}) {
    program.logits = program.buffers.front();
    program.ops.emplace_back(KeepOutputRows{});
    const std::vector<int> pages{0, 1};
    const bool is_cuda = api_ == "cuda";
    // Between them, these devices and batches take every shape of tile.
    for (const auto& [units, intel_matrix_lanes] : {std::pair(1, 16), {2, 8}}) {
      auto owner = std::make_unique<MockDevice>(
          gpu::DeviceInfo{.api = api_,
                          .limits = {units, 1024, (is_cuda ? 48 : 64) << 10, is_cuda ? 32 : 16,
                                     is_cuda ? 32 : intel_matrix_lanes, INT32_MAX}});
      const MockDevice& device = *owner;
      gpu::Processor processor(std::move(owner));
      const auto backend = gpu::make_backend(program, {.rows = 128, .pages = 2, .formats = formats}, processor, pool_);
      for (const int rows : {1, 2, 4, 8, 33, 64, 128}) {
        std::vector<Row> batch(rows, {0, 0, pages.data(), false});
        backend->run(batch);
      }
      for (const auto& [name, source] : device.built) {
        if (written_.insert(source).second)
          std::ofstream(concat(folder_, "/", name, ".", subject, ".", written_.size())) << source;
      }
    }
  }

  std::string api_;
  std::string folder_;
  RandomTensors random_;
  ThreadPool pool_{1};
  std::set<std::string> written_;
};

}  // namespace
}  // namespace quern

int main(int argc, char** argv) try {
  using namespace quern;
  if (argc != 3) fail("give an API and a folder");
  Writer writer(argv[1], argv[2]);
  for (const Format* format : kFormats) writer.write_products(*format);
  for (const Format* format : kCacheFormats) writer.write_attention(32, {8, 128}, {format, format});
  writer.write_attention(64, {8, 64});
  writer.write_attention(16, {2, 256});
  writer.write_attention(16, {2, 512});
  writer.write_delta_rule();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
