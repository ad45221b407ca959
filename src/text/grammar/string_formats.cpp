#include "text/grammar/string_formats.h"

#include <map>

namespace quern {
namespace {

std::map<std::string, std::string> make_patterns() {
  const std::string leap = "(0[48]|[2468][048]|[13579][26])";
  const std::string date = R"(([1-9]\d{3}-((0[1-9]|1[0-2])-(0[1-9]|1\d|2[0-8])|(0[13-9]|1[0-2])-(29|30)|)"
                           R"((0[13578]|1[02])-31)|([1-9]\d)" +
                           leap + "|([2468][048]|[13579][26])00)-02-29)";
  const std::string clock = R"(([01]\d|2[0-3]):[0-5]\d)";
  const std::string time = clock + R"(:[0-5]\d(\.\d{1,9})?(Z|[+-])" + clock + ")";
  const std::string hours = R"(T(\d+H(\d+M(\d+S)?)?|\d+M(\d+S)?|\d+S))";
  const std::string label = "[A-Za-z0-9]([A-Za-z0-9-]{0,48}[A-Za-z0-9])?";
  const std::string host = label + R"((\.)" + label + "){0,4}";
  const std::string atom = "[A-Za-z0-9_%+-]+";
  const std::string octet = R"((25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d))";
  const std::string hex = "[0-9a-fA-F]";
  const std::string group = hex + "{1,4}";
  const std::string groups = "(" + group + "(:" + group + "){0,";
  const std::string address = R"(([\w.~!$&'()*+,;=:@/?-]|%)" + hex + "{2})*";
  std::map<std::string, std::string> patterns{
      {"date", date},
      {"time", time},
      {"date-time", date + "T" + time},
      {"duration", R"(P(\d+W|(\d+Y(\d+M(\d+D)?)?|\d+M(\d+D)?|\d+D)()" + hours + ")?|" + hours + ")"},
      {"hostname", host},
      {"email", atom + R"((\.)" + atom + ")*@" + label + R"((\.)" + label + "){1,4}"},
      {"ipv4", octet + R"((\.)" + octet + "){3}"},
      {"ipv6", "(" + group + "(:" + group + "){7}|" + groups + "3})?::" + groups + "2})?)"},
      {"uuid", hex + "{8}(-" + hex + "{4}){3}-" + hex + "{12}"},
      {"uuid4", hex + "{8}-" + hex + "{4}-4" + hex + "{3}-[89abAB]" + hex + "{3}-" + hex + "{12}"},
      {"uri", "[a-z][a-z0-9+.-]*:(//(" + host + R"((:\d{1,5})?)?([/?])" + address + R"()?|/?\w)" + address + ")(#" +
                  address + ")?"},
  };
  for (auto& [format, pattern] : patterns) pattern.insert(0, "^").append("$");
  for (const char* any_text : {"binary", "password", "path"}) patterns[any_text] = "";
  return patterns;
}

}  // namespace

std::optional<std::string_view> format_pattern(const std::string& format) {
  static const std::map<std::string, std::string> patterns = make_patterns();
  const auto found = patterns.find(format);
  return found == patterns.end() ? std::nullopt : std::optional<std::string_view>(found->second);
}

}  // namespace quern
