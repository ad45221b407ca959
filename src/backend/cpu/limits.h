#pragma once

#include "backend/cpu/processor.h"
#include "base/mapping.h"

namespace quern::cpu {

/// Times loops that only read or only multiply, on all of a processor's threads.
class LimitProbe {
 public:
  /// Takes more memory than any cache holds.
  explicit LimitProbe(Processor& processor);

  /// The better of reading as one stream a thread and as several, which CPUs differ on.
  double bytes_per_second() const;
  /// Of 8-bit integers.
  double operations_per_second() const;

 private:
  Processor& processor_;
  Mapping memory_;
};

}  // namespace quern::cpu
