#include <fstream>
#include <map>

#include "backend/gpu/plugins.h"
#include "support/expect_error.h"
#include "support/scoped_environment.h"
#include "support/scratch_folder.h"

namespace quern::gpu {
namespace {

using Kind = DeviceInfo::Kind;

class DeviceChoiceTest : public testing::Test {
 protected:
  void add(const std::string& api, Kind kind, int gibibytes, const std::string& problem = "") {
    std::vector<FoundDevice>& devices = apis[api].devices;
    devices.push_back(
        {{api, static_cast<int>(devices.size()), "Model", "", kind, int64_t{gibibytes} << 30, {}, problem}});
  }

  std::string choose(const std::string& wanted) {
    const auto found = choose_device(wanted, [&](std::string_view api) { return apis[std::string(api)]; });
    return found ? found->info.name() : "cpu";
  }

  std::map<std::string, Api> apis;
};

TEST_F(DeviceChoiceTest, TakesACpusRuntimeOnlyByName) {
  add("opencl", Kind::kCpu, 64);
  EXPECT_EQ(choose("auto"), "cpu");
  EXPECT_EQ(choose("opencl"), "opencl:0");
}

TEST_F(DeviceChoiceTest, PrefersADiscreteGpuThenItsOwnApiThenMemory) {
  add("opencl", Kind::kCpu, 64);
  add("sycl", Kind::kIntegrated, 32);
  EXPECT_EQ(choose("auto"), "sycl:0");
  add("opencl", Kind::kDiscrete, 24);
  EXPECT_EQ(choose("auto"), "opencl:1");
  EXPECT_EQ(choose("opencl"), "opencl:1");
  add("cuda", Kind::kDiscrete, 80, "it is too old");
  add("cuda", Kind::kDiscrete, 8);
  add("cuda", Kind::kDiscrete, 12);
  EXPECT_EQ(choose("auto"), "cuda:2");
}

TEST_F(DeviceChoiceTest, ReadsLlamaCppsNames) {
  add("cuda", Kind::kDiscrete, 24);
  add("cuda", Kind::kDiscrete, 8);
  EXPECT_EQ(choose("CUDA1"), "cuda:1");
  EXPECT_EQ(choose("none"), "cpu");
}

TEST_F(DeviceChoiceTest, NeverReplacesWhatWasNamed) {
  add("cuda", Kind::kDiscrete, 8);
  add("cuda", Kind::kDiscrete, 8, "it is too old");
  apis["sycl"].problem = "it has no driver";
  EXPECT_ERROR(choose("cuda:1"), "cuda:1 (Model): it is too old");
  EXPECT_ERROR(choose("cuda:2"), "cuda:2: the last is cuda:1");
  EXPECT_ERROR(choose("sycl"), "sycl: it has no driver");
  for (const char* name : {"vulkan", "cuda:-1", "cuda0,cuda1", ""}) EXPECT_ERROR(choose(name), "there is no device");
}

TEST(Plugins, AMissingOrBrokenOneSaysWhatToDo) {
  const ScratchFolder folder;
  ScopedEnvironment environment;
  environment.set("QUERN_PLUGINS", folder.path());
  EXPECT_THAT(find_devices("cuda").problem, testing::HasSubstr("`make gpu`"));
  std::ofstream(folder.path() / "libquern-cuda.so") << "no library";
  EXPECT_THAT(find_devices("cuda").problem, testing::HasSubstr("libquern-cuda.so"));
}

}  // namespace
}  // namespace quern::gpu
