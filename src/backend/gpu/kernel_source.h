#pragma once

#include <string>
#include <string_view>

#include "backend/gpu/device.h"
#include "quant/formats.h"

namespace quern::gpu {

/// One variant of the kernel in kernels/NAME.h.
struct KernelSpec {
  enum class Tiles { kNone, kPlain, kMatrices };

  template <class Value>
  KernelSpec& define(std::string_view macro, const Value& value) {
    defines += concat("#define ", macro, " ", value, "\n");
    return *this;
  }

  auto operator<=>(const KernelSpec&) const = default;

  std::string name;
  int group;
  const Format* format = nullptr;  ///< of its weights
  Tiles tiles = Tiles::kNone;
  std::string defines;
};

/// How the rows of a format's matrices are cut for kernels/weights.h.
struct UnitShape {
  explicit UnitShape(const Format& format);

  int weights;
  int bytes;  ///< in the file
  int words;
};

/// The whole text for an API's compiler: the variant's macros, the API's language, and the kernel with all that it
/// includes.
std::string kernel_source(const KernelSpec& spec, const DeviceInfo& device);

/// A header of the kernels or the formats, by its path under src, or nothing. The build generates this function.
std::string_view embedded_header(std::string_view name);

}  // namespace quern::gpu
