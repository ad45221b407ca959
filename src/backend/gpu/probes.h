#pragma once

// Small kernels that find out what a device really does.

#include "backend/gpu/processor.h"

namespace quern::gpu {

bool sub_groups_work(Processor& processor);
bool tiles_work(Processor& processor);

/// Of a kernel that only reads. Takes 512 MiB while it runs, or one allocation's worth.
double bytes_per_second(Processor& processor);

/// Of a kernel that only multiplies tiles.
double operations_per_second(Processor& processor);

}  // namespace quern::gpu
