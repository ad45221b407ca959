#include "backend/gpu/kernel_cache.h"

#include <gtest/gtest.h>

#include <fstream>

#include "support/scoped_environment.h"
#include "support/scratch_folder.h"

namespace quern::gpu {
namespace {

class KernelCacheTest : public testing::Test {
 protected:
  KernelCacheTest() { environment.set("XDG_CACHE_HOME", folder.path()); }

  static std::string binary_for(const std::string& key) { return std::string("\n\0", 2) + key; }

  /// Whether it had to compile.
  static bool compiles(const std::string& key) {
    bool has_compiled = false;
    const auto compile = [&] {
      has_compiled = true;
      return binary_for(key);
    };
    EXPECT_EQ(cached_binary(key, compile), binary_for(key));
    return has_compiled;
  }

  ScratchFolder folder;
  ScopedEnvironment environment;
};

TEST_F(KernelCacheTest, CompilesEachKeyOnce) {
  EXPECT_TRUE(compiles("driver 1\nsource"));
  EXPECT_TRUE(compiles("driver 2\nsource"));
  EXPECT_FALSE(compiles("driver 1\nsource"));
}

TEST_F(KernelCacheTest, ReplacesADamagedEntry) {
  ASSERT_TRUE(compiles("source"));
  const std::filesystem::path entry = *std::filesystem::directory_iterator(folder.path() / "quern/kernels");
  for (const size_t size : {std::filesystem::file_size(entry) - 1, size_t{3}, size_t{0}}) {
    std::filesystem::resize_file(entry, size);
    EXPECT_TRUE(compiles("source"));
    EXPECT_FALSE(compiles("source"));
  }
}

TEST_F(KernelCacheTest, WorksWithNowhereToWrite) {
  std::ofstream(folder.path() / "quern") << "a file";
  for (int i = 0; i < 2; ++i) EXPECT_TRUE(compiles("source"));
  for (const char* name : {"XDG_CACHE_HOME", "HOME"}) environment.set(name, std::nullopt);
  for (int i = 0; i < 2; ++i) EXPECT_TRUE(compiles("source"));
}

}  // namespace
}  // namespace quern::gpu
