#include "cli/commands.h"
#include "cli/shared_flags.h"
#include "cli/terminal.h"

namespace quern::cli {

void commands::download(Flags& flags) {
  ModelFlags model(flags);
  flags.parse();
  write_text(model.path().string() + "\n");
}

}  // namespace quern::cli
