#pragma once

#include "ops/ops.h"

namespace quern {

struct BufferUse {
  std::vector<Buffer> read;
  std::vector<Buffer> written;
};

/// KeepOutputRows changes no value, and so uses none.
BufferUse buffer_use(const Op& op);

}  // namespace quern
