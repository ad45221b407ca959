// What the GPU back end asks of a device. tests/gpu checks what its kernels compute.

#include "backend/gpu/gpu_backend.h"

#include "support/expect_error.h"
#include "support/mock_device.h"
#include "support/random_tensors.h"

namespace quern::gpu {
namespace {

class GpuBackendTest : public testing::Test {
 protected:
  GpuBackendTest() {
    const Buffer x = program.add_buffer(64);
    const Buffer mixed = program.add_buffer(64);
    const Tensor& table = random.matrix(kQ4_0, 64, 1000);
    program.logits = program.add_buffer(1000);
    program.cache_layers = {{1, 64}};
    program.ops = {Embed{&table, x}, CacheStore{x, x, 0}, KeepOutputRows{{x}}, Attention{x, mixed, 0, 1},
                   Matmul{mixed, {}, {{{&table}, program.logits}}}};
  }

  MockDevice& open(Limits limits = {.largest_allocation = 1 << 20}) {
    processor.emplace(std::make_unique<MockDevice>(DeviceInfo{.api = "cuda", .model = "Mock", .limits = limits}));
    return static_cast<MockDevice&>(processor->device());
  }

  std::unique_ptr<Backend> make() { return make_backend(program, capacity, *processor, pool); }
  Row row(int position) const { return {position, position, pages.data(), true}; }

  RandomTensors random;
  Program program;
  Capacity capacity{.rows = 32, .pages = 4, .output_rows = 2};
  std::vector<int> pages{0, 1, 2, 3};
  ThreadPool pool{1};
  std::optional<Processor> processor;
};

TEST_F(GpuBackendTest, ATokenIsOneReplayAndOneWait) {
  MockDevice& device = open();
  const auto backend = make();
  device.waits = 0;
  for (int position = 0; position < 200; ++position) backend->run(std::array{row(position)});
  EXPECT_EQ(device.recordings, 1);
  EXPECT_EQ(device.replays, 200);
  EXPECT_EQ(device.waits, 200);
  EXPECT_EQ(device.launches, 0);
}

TEST_F(GpuBackendTest, TakesWhatItForetoldAndHoldsATiedTableOnce) {
  const MockDevice& device = open();
  const MemoryNeed need = memory_need(program, capacity, *processor, pool);
  EXPECT_EQ(device.allocated, 0);
  make();
  EXPECT_EQ(device.allocated, need.bytes);
  program.ops.front() = Embed{&random.matrix(kQ4_0, 64, 1000), program.buffers.front()};
  // 1,000 rows are 63 strips of 16, and a row is two blocks of 18 bytes.
  EXPECT_EQ(memory_need(program, capacity, *processor, pool).bytes - need.bytes, 63 * 16 * 36);
}

TEST_F(GpuBackendTest, NamesWhatExceedsOneAllocation) {
  open();
  capacity.pages = 1000;
  EXPECT_ERROR(make(), "cuda:0 (Mock) has too little memory: the keys of cache layer 0 would take 8 MiB");
}

TEST_F(GpuBackendTest, ALostDeviceIsNamed) {
  MockDevice& device = open();
  const auto backend = make();
  device.is_lost = true;
  EXPECT_ERROR(backend->run(std::array{row(0)}),
               "cuda:0 (Mock) has failed: it fell off the bus; start again, or use --device cpu");
}

TEST_F(GpuBackendTest, DoesWithoutFeaturesThatComputeWrongly) {
  open({.group = 1024, .local_bytes = 48 << 10, .sub_group = 32, .matrix_sub_group = 32});
  EXPECT_THAT(processor->try_features(), testing::ElementsAre(testing::StartsWith("sub-groups are not used"),
                                                              testing::StartsWith("matrix instructions are not used")));
  EXPECT_EQ(processor->info().limits.sub_group, 1);
  EXPECT_EQ(processor->info().limits.matrix_sub_group, 0);
}

}  // namespace
}  // namespace quern::gpu
