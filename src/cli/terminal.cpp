#include "cli/terminal.h"

#include <unistd.h>
#include <format>
#include <print>

#include <cstdio>

#include "base/error.h"

namespace quern::cli {

std::string printable(std::string_view text, std::string_view kept) {
  std::string result;
  for (size_t i = 0; i < text.size(); ++i) {
    const auto byte = static_cast<unsigned char>(text[i]);
    const bool is_c1_control = byte == 0xc2 && i + 1 < text.size() && (text[i + 1] & 0xe0) == 0x80;
    if (is_c1_control) {
      result += std::format("\\u{:04x}", static_cast<unsigned char>(text[++i]));
    } else if ((byte >= ' ' && byte != 0x7f) || kept.contains(text[i])) {
      result += text[i];
    } else {
      result += byte == '\n' ? "\\n" : byte == '\t' ? "\\t" : byte == '\r' ? "\\r" : std::format("\\x{:02x}", byte);
    }
  }
  return result;
}

void write_text(std::string_view text) {
  static const bool is_terminal = isatty(STDOUT_FILENO) != 0;
  std::print("{}", is_terminal ? printable(text, "\n\t") : text);
  flush_output();
}

void flush_output() {
  if (std::fflush(stdout) != 0) fail_errno("cannot write the output");
}

void report(std::string_view message) { std::fprintf(stderr, "quern: %s\n", printable(message).c_str()); }

void hint(std::string_view message) {
  if (isatty(STDERR_FILENO) != 0) std::println(stderr, "\033[2m{}\033[0m", printable(message));
}

std::string format_bytes(int64_t bytes) {
  if (bytes < 1 << 20) return std::format("{:.2f} KiB", bytes / 0x1p10);
  return bytes < 1 << 30 ? std::format("{:.2f} MiB", bytes / 0x1p20) : std::format("{:.2f} GiB", bytes / 0x1p30);
}

}  // namespace quern::cli
