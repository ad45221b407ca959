#pragma once

// The flags that several commands have. Each object must outlive the parsing.

#include <filesystem>

#include "cli/flags.h"
#include "quern/hub.h"
#include "quern/session.h"

namespace quern::cli {

class ModelFlags {
 public:
  explicit ModelFlags(Flags& flags);

  bool is_given() const { return !path_.empty() || !hub_.name.empty(); }

  /// Downloads the model if it is on the hub.
  std::filesystem::path path() const;

 private:
  std::string path_;
  HubModel hub_;
};

class DeviceFlags {
 public:
  explicit DeviceFlags(Flags& flags);

  /// `options` with each combination of the values of -ngl and --n-cpu-moe.
  std::vector<SessionOptions> choices(SessionOptions options) const;

 private:
  std::string device_ = "auto";
  std::vector<std::string> layers_{"auto"};
  std::vector<int> expert_layers_{-1};
  bool keeps_all_experts_ = false;
  int mebibytes_ = 0;
};

class SessionFlags {
 public:
  SessionFlags(Flags& flags, int default_context, int default_micro_batch = 0);

  SessionOptions options() const;

 private:
  SessionOptions options_;
  DeviceFlags device_;
};

/// The prompt as -p or -f give it.
struct PromptFlags {
  explicit PromptFlags(Flags& flags);

  /// With its escapes replaced, unless --no-escape was given.
  std::string argument(const std::string& text) const;

  std::optional<std::string> prompt;
  std::optional<std::string> file;
  bool keeps_escapes = false;
};

void add_cache_flags(Flags& flags, SessionOptions& options);

/// llama.cpp's flags for what Quern chooses by itself.
void accept_tuning_flags(Flags& flags);

/// As llama.cpp reads -t: anything below 1 asks for the default.
inline int threads_or_default(int threads) { return threads < 1 ? 0 : threads; }

std::string micro_batch_help(int default_micro_batch);

/// Says what did not fit in memory or on the device.
void report_choices(const Session& session);

/// Reports its choices.
Session start_session(Model model, const SessionOptions& options);

/// The device's name, or the CPU's with its tier.
std::string backend_name(const Session& session);

/// The model and what it runs on, in a line.
std::string describe_session(const Session& session);

}  // namespace quern::cli
