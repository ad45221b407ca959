#include "backend/gpu/processor.h"

#include <bit>

#include "backend/gpu/probes.h"

namespace quern::gpu {

std::vector<std::string> Processor::try_features() {
  std::vector<std::string> notes;
  const auto check = [&](const char* feature, int& limit, int without, bool (*works)(Processor&)) {
    if (limit == without) return;
    std::string cause = concat(info_.title(), " gets a sum wrong");
    try {
      if (works(*this)) return;
    } catch (const Error& error) {
      cause = error.what();
    }
    notes.push_back(concat(feature, " are not used, since ", cause));
    limit = without;
    kernels_.clear();
  };
  check("sub-groups", info_.limits.sub_group, 1, sub_groups_work);
  check("matrix instructions", info_.limits.matrix_sub_group, 0, tiles_work);
  return notes;
}

int Processor::group(int wanted) const {
  return static_cast<int>(std::bit_floor<unsigned>(std::min(wanted, info_.limits.group)));
}

Launch Processor::prepare(const KernelSpec& spec, std::array<int, 3> groups, std::vector<Launch::Argument> arguments) {
  Handle& kernel = kernels_[spec];
  if (kernel == nullptr) kernel = device_->build(kernel_source(spec, info_), spec.name, spec.group);
  return {kernel.get(), groups, spec.group, std::move(arguments)};
}

}  // namespace quern::gpu
