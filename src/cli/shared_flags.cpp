#include "cli/shared_flags.h"

#include <charconv>

#include "base/error.h"
#include "cli/progress_bar.h"
#include "cli/terminal.h"
#include "cli/text_input.h"

namespace quern::cli {

ModelFlags::ModelFlags(Flags& flags) {
  flags.section("Model");
  flags.add("-m,--model", "FILE", &path_, "a GGUF file, or any part of a split one");
  flags.add("-hf,-hfr,--hf-repo", "USER/REPO[:QUANT]", &hub_.name,
            "a model on Hugging Face, downloaded and converted as needed");
  flags.add("-hff,--hf-file", "FILE", &hub_.file, "the GGUF file to take from that repository");
  flags.add("-hft,--hf-token", "TOKEN", &hub_.token, "an access token (default: HF_TOKEN)");
  flags.add("--offline", "", &hub_.offline, "use only what is in the cache");
}

std::filesystem::path ModelFlags::path() const {
  if (path_.empty() == hub_.name.empty()) fail("name one model, with either -m FILE or -hf USER/REPO");
  return path_.empty() ? fetch(hub_, ProgressBar().callback()) : std::filesystem::path(path_);
}

DeviceFlags::DeviceFlags(Flags& flags) {
  flags.section("Device");
  flags.add("-dev,--device", "NAME", &device_,
            "cpu, or cuda, sycl or opencl with or without :N (default: the best GPU)");
  flags.add("-ngl,--gpu-layers,--n-gpu-layers", "N", &layers_,
            "the last N layers go to the device, or all (default: auto, as many as fit)");
  flags.add("-ncmoe,--n-cpu-moe", "N", &expert_layers_,
            "the first N layers keep their experts on the CPU (default: as few as it takes)");
  flags.add("-cmoe,--cpu-moe", "", &keeps_all_experts_, "all layers do");
  flags.add("--device-ram", "MIB", &mebibytes_, "the most of the device's memory to take (default: what is free)");
}

std::vector<SessionOptions> DeviceFlags::choices(SessionOptions options) const {
  options.device = device_;
  options.device_mebibytes = mebibytes_;
  std::vector<SessionOptions> all;
  for (const std::string& layers : layers_) {
    const auto [end, error] = std::from_chars(layers.data(), layers.data() + layers.size(), options.gpu_layers);
    if (layers == "auto" || layers == "all") {
      options.gpu_layers = layers == "all" ? INT32_MAX : -1;
    } else if (error != std::errc() || end != layers.data() + layers.size()) {
      fail("-ngl takes a number, all or auto, not ", layers);
    }
    for (const int expert_layers : expert_layers_) {
      options.cpu_expert_layers = keeps_all_experts_ ? INT32_MAX : expert_layers;
      all.push_back(options);
    }
  }
  return all;
}

SessionFlags::SessionFlags(Flags& flags, int default_context, int default_micro_batch)
    : options_{.context = default_context, .micro_batch = default_micro_batch}, device_(flags) {
  flags.section("Running");
  flags.add("-c,--ctx-size", "N", &options_.context,
            concat("tokens of context; 0 for as many as the model has (default: ", default_context, ")"));
  flags.add("-t,--threads", "N", &options_.threads, "threads (default: the physical cores that the process may use)");
  flags.add("-ub,--ubatch-size", "N", &options_.micro_batch, micro_batch_help(default_micro_batch));
  flags.add("-b,--batch-size", "N", &options_.batch_limit, "a further limit on the tokens in one pass");
  add_cache_flags(flags, options_);
  accept_tuning_flags(flags);
}

SessionOptions SessionFlags::options() const {
  SessionOptions options = device_.choices(options_).back();
  options.threads = threads_or_default(options.threads);
  return options;
}

PromptFlags::PromptFlags(Flags& flags) {
  flags.section("Text");
  flags.add("-p,--prompt", "TEXT", &prompt, "the text itself");
  flags.add("-f,--file", "FILE", &file, "a file that holds the text, or - for standard input");
  flags.add("--no-escape", "", &keeps_escapes, R"(leave \n, \t and the like in arguments as they are)");
  flags.accept("-e,--escape", Flags::Value::kNone);
}

std::string PromptFlags::argument(const std::string& text) const { return keeps_escapes ? text : unescape(text); }

std::string micro_batch_help(int default_micro_batch) {
  return concat("the most tokens in one pass (default: ",
                default_micro_batch == 0 ? "512, or 2048 with experts" : std::to_string(default_micro_batch), ")");
}

void report_choices(const Session& session) {
  for (const std::string& note : session.placement().notes) report(note);
  if (const int64_t bytes = session.bytes_left_in_file(); bytes > 0)
    report(concat(format_bytes(bytes),
                  " of the weights do not fit in memory, and are read from the file, which is slower"));
}

Session start_session(Model model, const SessionOptions& options) {
  Session session(std::move(model), options);
  report_choices(session);
  return session;
}

std::string backend_name(const Session& session) {
  const Placement& placement = session.placement();
  return placement.device_layers == 0 ? concat("CPU ", session.tier()) : placement.device;
}

std::string describe_session(const Session& session) {
  const ModelInfo& model = session.model().info();
  return concat(model.name, ' ', model.weight_type, ", ", session.options().context, " tokens of context, ",
                session.options().threads, " threads, ", backend_name(session));
}

void add_cache_flags(Flags& flags, SessionOptions& options) {
  const std::vector<std::string> types{"f16", "bf16", "q8_0"};
  flags.add_choice("-ctk,--cache-type-k", types, &options.key_type, "how keys are cached (default: f16)");
  flags.add_choice("-ctv,--cache-type-v", types, &options.value_type, "how values are cached (default: f16)");
  flags.add("--checkpoint-ram", "MIB", &options.checkpoint_mebibytes,
            concat("for rewinding window and recurrent layers (default: ", options.checkpoint_mebibytes, ")"));
}

void accept_tuning_flags(Flags& flags) {
  for (const char* names :
       {"--jinja", "--mlock", "--no-mmap", "--warmup", "--no-warmup", "--repack", "-nr,--no-repack", "--no-host",
        "--swa-full", "-kvu,--kv-unified", "--no-context-shift", "--no-perf", "--simple-io", "--log-disable"}) {
    flags.accept(names, Flags::Value::kNone);
  }
  for (const char* names :
       {"-fa,--flash-attn", "-mmp,--mmap", "-dio,--direct-io", "-nkvo,--no-kv-offload", "-co,--color", "-fit,--fit",
        "-rtr,--run-time-repack", "-thp,--transparent-huge-pages", "-fmoe,--fused-moe"}) {
    flags.accept(names, Flags::Value::kOptional);
  }
  for (const char* names : {"-tb,--threads-batch", "--numa", "--poll", "--prio", "-sm,--split-mode", "-mg,--main-gpu",
                            "-ts,--tensor-split", "-dt,--defrag-thold"}) {
    flags.accept(names, Flags::Value::kRequired);
  }
}

}  // namespace quern::cli
