#include "cli/bench/results.h"

#include <format>
#include <utility>

#include "cli/terminal.h"

namespace quern::cli {
namespace {

std::vector<MarkdownTable::Column> columns_of(const std::vector<Field>& fields) {
  std::vector<MarkdownTable::Column> columns(fields.size());
  std::ranges::transform(fields, columns.begin(), &Field::column);
  return columns;
}

}  // namespace

void write_json(const Json& json, int indent) {
  write_text(json.dump(indent, ' ', false, Json::error_handler_t::replace) + "\n");
}

std::string fixed(double value, int decimals) { return std::format("{:.{}f}", value, decimals); }

void MarkdownTable::add(const std::vector<std::string>& cells) {
  if (std::exchange(is_empty_, false)) write_text(heading());
  write_text(line(cells));
}

std::string MarkdownTable::line(const std::vector<std::string>& cells) const {
  std::string text = "|";
  for (size_t i = 0; i < cells.size(); ++i) {
    const int width = columns_[i].width;
    text += width < 0 ? std::format(" {:<{}} |", cells[i], -width) : std::format(" {:>{}} |", cells[i], width);
  }
  return text + "\n";
}

std::string MarkdownTable::heading() const {
  std::vector<std::string> titles;
  std::vector<std::string> dashes;
  for (const Column& column : columns_) {
    titles.push_back(column.title);
    dashes.emplace_back(std::abs(column.width), '-');
    if (rule_ == Rule::kAligning && column.width > 0) dashes.back().back() = ':';
  }
  std::string rule = line(dashes);
  if (rule_ == Rule::kSolid) std::ranges::replace(rule, ' ', '-');
  return line(titles) + rule;
}

ResultPrinter::ResultPrinter(std::vector<Field> fields, const std::string& format)
    : fields_(std::move(fields)),
      table_(columns_of(fields_), MarkdownTable::Rule::kSolid),
      writes_json_(format == "jsonl") {}

void ResultPrinter::add(const Json& result) {
  if (writes_json_) return write_json(result);
  std::vector<std::string> cells(fields_.size());
  std::ranges::transform(fields_, cells.begin(),
                         [&](const Field& field) { return fixed(result.at(field.key), field.decimals); });
  table_.add(cells);
}

}  // namespace quern::cli
