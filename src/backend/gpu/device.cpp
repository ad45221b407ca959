#include "backend/gpu/device.h"

namespace quern::gpu {
namespace {

/// Or else its first line.
std::string first_error(const std::string& log) {
  const size_t error = log.find("error:");
  const size_t start = error == std::string::npos ? 0 : log.rfind('\n', error) + 1;
  return log.substr(start, log.find('\n', start) - start);
}

}  // namespace

void Device::fail_for_memory(const std::string& cause) const {
  fail(info.title(), " has too little memory: ", cause, "; lower -c, -ub or -ngl, or use --device cpu");
}

void Device::fail_to_build(const std::string& kernel, const std::string& log) const {
  fail(info.title(), " cannot build the kernel ", kernel, ": ", first_error(log),
       "; update its driver, or use --device cpu");
}

void Device::fail_in_driver(const std::string& cause) const {
  fail(info.title(), " has failed: ", first_error(cause), "; start again, or use --device cpu");
}

}  // namespace quern::gpu
