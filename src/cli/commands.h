#pragma once

#include "cli/flags.h"

/// Each command adds its flags, parses them and does its work. It fails by throwing.
namespace quern::cli::commands {

void run(Flags& flags);
void serve(Flags& flags);
void batched_bench(Flags& flags);
void bench(Flags& flags);
void convert(Flags& flags);
void devices(Flags& flags);
void download(Flags& flags);
void inspect(Flags& flags);
void perplexity(Flags& flags);
void quantize(Flags& flags);
void sweep_bench(Flags& flags);
void tokenize(Flags& flags);

}  // namespace quern::cli::commands
