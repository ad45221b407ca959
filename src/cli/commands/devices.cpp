#include "quern/devices.h"

#include "base/error.h"
#include "cli/commands.h"
#include "cli/terminal.h"

#include <format>

namespace quern::cli {

void commands::devices(Flags& flags) {
  flags.parse();
  for (const DeviceEntry& entry : list_devices()) {
    std::vector<std::string> facts{entry.model, entry.kind, entry.memory > 0 ? format_bytes(entry.memory) : "",
                                   entry.driver};
    std::erase(facts, "");
    if (!entry.problem.empty()) facts.push_back("unusable: " + entry.problem);
    write_text(std::format("{:10}{}{}\n", entry.name, join(facts), entry.is_default ? " (default)" : ""));
  }
}

}  // namespace quern::cli
