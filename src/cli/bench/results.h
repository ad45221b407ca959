#pragma once

// How benchmarks write their results to standard output.

#include <nlohmann/json.hpp>
#include <string>
#include <vector>

namespace quern::cli {

using Json = nlohmann::ordered_json;

/// On one line, unless it is given an indent.
void write_json(const Json& json, int indent = -1);

std::string fixed(double value, int decimals);

/// Printed a row at a time. The heading comes with the first.
class MarkdownTable {
 public:
  struct Column {
    std::string title;
    int width;  ///< negative to align left
  };
  /// The line under the heading: |------| or | ---: |.
  enum class Rule { kSolid, kAligning };

  MarkdownTable(std::vector<Column> columns, Rule rule) : columns_(std::move(columns)), rule_(rule) {}

  void add(const std::vector<std::string>& cells);

 private:
  std::string line(const std::vector<std::string>& cells) const;
  std::string heading() const;

  std::vector<Column> columns_;
  Rule rule_;
  bool is_empty_ = true;
};

/// A result's field, and how a table shows it.
struct Field {
  const char* key;
  MarkdownTable::Column column;
  int decimals = 0;
};

/// Numeric results in the two forms that --output-format names: "jsonl", or else a table of some fields.
class ResultPrinter {
 public:
  ResultPrinter(std::vector<Field> fields, const std::string& format);

  void add(const Json& result);

 private:
  std::vector<Field> fields_;
  MarkdownTable table_;
  bool writes_json_;
};

}  // namespace quern::cli
