#include "cli/bench/profile_report.h"

#include <algorithm>

#include "base/error.h"
#include "cli/terminal.h"

namespace quern::cli {
namespace {

double median(std::vector<MachineLimits> limits, double MachineLimits::* field) {
  std::ranges::sort(limits, {}, field);
  return (limits[(limits.size() - 1) / 2].*field + limits[limits.size() / 2].*field) / 2;
}

Json entry_of(const OpProfile& op) {
  return {{"name", op.name},   {"calls", op.calls},           {"seconds", op.seconds},
          {"bytes", op.bytes}, {"operations", op.operations}, {"pieces", op.pieces}};
}

std::string percent(double share) { return fixed(100 * share, 1) + "%"; }

}  // namespace

double Profiler::time(const std::function<double()>& stretch) {
  if (!is_on_) return stretch();
  if (limits_.empty()) limits_.push_back(session_.measure_limits());
  session_.set_profiling(true);
  const double seconds = stretch();
  session_.set_profiling(false);
  limits_.push_back(session_.measure_limits());
  seconds_ += seconds;
  return seconds;
}

void Profiler::add_to(Json& result) {
  if (limits_.empty()) return;
  OpProfile total{.name = "total", .seconds = seconds_};
  OpProfile between{.name = "between passes", .seconds = seconds_};
  Json entries = Json::array();
  for (const OpProfile& op : session_.take_profile()) {
    entries.push_back(entry_of(op));
    total.bytes += op.bytes;
    total.operations += op.operations;
    between.seconds -= op.seconds;
  }
  entries.push_back(entry_of(between));
  result["profile"] = {{"limit_bytes_per_second", median(limits_, &MachineLimits::bytes_per_second)},
                       {"limit_operations_per_second", median(limits_, &MachineLimits::operations_per_second)},
                       {"total", entry_of(total)},
                       {"ops", entries}};
}

void write_profile(const std::string& test, const Json& profile) {
  const double bandwidth = profile["limit_bytes_per_second"];
  const double multiply_rate = profile["limit_operations_per_second"];
  write_text(concat("\n", test, ", where the limits were ", fixed(bandwidth / 1e9, 1), " GB/s and ",
                    fixed(multiply_rate / 1e9, 0), " GOP/s:\n\n"));
  std::vector<Json> ops = profile["ops"];
  std::ranges::stable_sort(ops, std::greater(), [](const Json& op) { return op["seconds"].get<double>(); });
  ops.push_back(profile["total"]);
  MarkdownTable table({{"op", -34},
                       {"time", 6},
                       {"µs a call", 10},
                       {"pieces", 6},
                       {"GB/s", 6},
                       {"of limit", 8},
                       {"GOP/s", 6},
                       {"of limit", 8}},
                      MarkdownTable::Rule::kAligning);
  for (const Json& op : ops) {
    const double seconds = op["seconds"];
    const double calls = op["calls"];
    std::vector<std::string> cells{op["name"].get<std::string>(),
                                   percent(seconds / profile["total"]["seconds"].get<double>()),
                                   calls == 0 ? "" : fixed(1e6 * seconds / calls, 1),
                                   calls == 0 ? "" : fixed(op["pieces"].get<double>() / calls, 0)};
    for (const auto& [key, limit] : {std::pair("bytes", bandwidth), {"operations", multiply_rate}}) {
      const double rate = op[key].get<double>() / seconds;
      cells.push_back(rate > 0 ? fixed(rate / 1e9, 1) : "");
      cells.push_back(rate > 0 ? percent(rate / limit) : "");
    }
    table.add(cells);
  }
}

}  // namespace quern::cli
