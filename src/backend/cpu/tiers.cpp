#include "backend/cpu/tiers.h"

#include <sys/auxv.h>

#include <algorithm>
#include <cstdlib>

#include "base/error.h"
#include "base/stopwatch.h"

namespace quern::cpu {

// Each is defined by kernels/tier.cpp, compiled with the flags that CMakeLists.txt gives for that name.
namespace avx512 {
extern const Kernels kKernels;
}
namespace avx2 {
extern const Kernels kKernels;
}
namespace i8mm {
extern const Kernels kKernels;
}
namespace dotprod {
extern const Kernels kKernels;
}
namespace neon {
extern const Kernels kKernels;
}
namespace portable {
extern const Kernels kKernels;
}

namespace {

/// The two loops take equally long, or one takes twice as long. The best of a few runs is safe from interruptions.
[[maybe_unused]] bool adds_are_free(const Kernels& kernels) {
  constexpr int kRounds = 4000;  // some microseconds
  double alone = 1;
  double with_adds = 1;
  for (int run = 0; run < 8; ++run) {
    Stopwatch stopwatch;
    kernels.only_multiply(kRounds);
    alone = std::min(alone, stopwatch.lap());
    kernels.multiply_and_add(kRounds);
    with_adds = std::min(with_adds, stopwatch.lap());
  }
  return with_adds < 1.5 * alone;
}

}  // namespace

std::vector<Tier> usable_tiers() {
  std::vector<Tier> tiers;
#ifdef __x86_64__
  // Every CPU with AVX2 has F16C, which not every compiler can ask about.
  const bool has_avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  const bool has_avx512 = has_avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                          __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl") &&
                          __builtin_cpu_supports("avx512vnni");
  if (has_avx512) tiers.push_back({"avx512", &avx512::kKernels, adds_are_free(avx512::kKernels)});
  if (has_avx2) tiers.push_back({"avx2", &avx2::kKernels});
#endif
#ifdef __aarch64__
  const bool has_dotprod = (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0;
  if (has_dotprod && (getauxval(AT_HWCAP2) & HWCAP2_I8MM) != 0) tiers.push_back({"i8mm", &i8mm::kKernels});
  if (has_dotprod) tiers.push_back({"dotprod", &dotprod::kKernels});
  tiers.push_back({"neon", &neon::kKernels});
#else
  tiers.push_back({"portable", &portable::kKernels});
#endif
  return tiers;
}

Tier chosen_tier() {
  const char* wanted = std::getenv("QUERN_ISA");
  std::vector<std::string_view> names;
  for (const Tier& tier : usable_tiers()) {
    if (wanted == nullptr || *wanted == '\0' || tier.name == wanted) return tier;
    names.push_back(tier.name);
  }
  fail("QUERN_ISA=", wanted, " is not a tier that this build can run on this CPU (usable: ", join(names), ")");
}

}  // namespace quern::cpu
