#pragma once

#include <cstdint>
#include <optional>

namespace quern {

/// How the next token is picked. The steps apply in this order: penalties, top-k, top-p, min-p, temperature.
struct Sampling {
  int repeat_last_n = 64;       ///< how many of the latest tokens the penalties look at; -1 for all
  float repeat_penalty = 1;     ///< divides a seen token's logit, or multiplies a negative one
  float presence_penalty = 0;   ///< taken off a seen token's logit
  float frequency_penalty = 0;  ///< taken off for each time that it was seen
  int top_k = 40;               ///< 0 keeps all
  float top_p = 0.95F;
  float min_p = 0.05F;
  float temperature = 0.8F;      ///< 0 picks the likeliest token
  std::optional<uint64_t> seed;  ///< random if absent
};

/// Fails for a setting that is out of its range.
void check(const Sampling& settings);

}  // namespace quern
