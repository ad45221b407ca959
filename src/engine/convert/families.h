#pragma once

#include "engine/convert/blueprint.h"
#include "files/json.h"

namespace quern::conversion {

/// Fails for an unknown family, and for any setting that changes results and that the file would not hold.
Blueprint read_blueprint(const Json& config);

// Each is in a file under families/, and takes the whole of config.json.
Blueprint gemma2(const Json& config);
Blueprint gemma3(const Json& config);
Blueprint gemma4(const Json& config);
Blueprint gemma4_unified(const Json& config);
Blueprint gpt_oss(const Json& config);
Blueprint lfm2(const Json& config);
Blueprint llama(const Json& config);
Blueprint mistral(const Json& config);
Blueprint mixtral(const Json& config);
Blueprint qwen2(const Json& config);
Blueprint qwen3(const Json& config);
Blueprint qwen3_moe(const Json& config);
Blueprint qwen35(const Json& config);
Blueprint qwen35_moe(const Json& config);

}  // namespace quern::conversion
