#include "cli/generation_flags.h"

#include "base/error.h"

namespace quern::cli {

GenerationFlags::GenerationFlags(Flags& flags) {
  const Sampling usual;
  flags.section("Sampling (a model's file may recommend other defaults)");
  flags.add("-n,--predict,--n-predict", "N", &options_.max_tokens, "the most tokens in a reply (default: no limit)");
  flags.add("-s,--seed", "N", &seed_, "the seed (default: -1, a random one)");
  flags.add("--temperature,--temp", "X", &temperature_,
            concat("0 always picks the likeliest token (default: ", usual.temperature, ")"));
  flags.add("--top-k", "N", &top_k_, concat("keep the N likeliest tokens; 0 for all (default: ", usual.top_k, ")"));
  flags.add("--top-p", "X", &top_p_, concat("keep the likeliest tokens that add up to X (default: ", usual.top_p, ")"));
  flags.add("--min-p", "X", &min_p_,
            concat("keep tokens at least X times as likely as the best (default: ", usual.min_p, ")"));
  flags.add("--repeat-last-n", "N", &repeat_last_n_,
            concat("penalize the last N tokens; -1 for all (default: ", usual.repeat_last_n, ")"));
  flags.add("--repeat-penalty", "X", &repeat_penalty_,
            concat("divides their logits (default: ", usual.repeat_penalty, ")"));
  flags.add("--presence-penalty", "X", &presence_penalty_,
            concat("is taken off them once (default: ", usual.presence_penalty, ")"));
  flags.add("--frequency-penalty", "X", &frequency_penalty_,
            concat("is taken off them for each use (default: ", usual.frequency_penalty, ")"));
  flags.add("--ignore-eos", "", &options_.ignore_eos, "never pick a token that ends the text");
}

GenerationOptions GenerationFlags::options(const Sampling& defaults) const {
  GenerationOptions options = options_;
  options.sampling = {
      .repeat_last_n = repeat_last_n_.value_or(defaults.repeat_last_n),
      .repeat_penalty = repeat_penalty_.value_or(defaults.repeat_penalty),
      .presence_penalty = presence_penalty_.value_or(defaults.presence_penalty),
      .frequency_penalty = frequency_penalty_.value_or(defaults.frequency_penalty),
      .top_k = top_k_.value_or(defaults.top_k),
      .top_p = top_p_.value_or(defaults.top_p),
      .min_p = min_p_.value_or(defaults.min_p),
      .temperature = temperature_.value_or(defaults.temperature),
  };
  if (seed_ && *seed_ != -1) options.sampling.seed = *seed_;
  return options;
}

}  // namespace quern::cli
