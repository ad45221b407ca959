#include "backend/gpu/pass_table.h"

namespace quern::gpu {
namespace {

template <class T>
PassTable::List<T> list_of(MemoryPlan& plan, int64_t most) {
  return {plan.add("a table of rows", most * sizeof(T))};
}

template <class T>
void send(PassTable::List<T>& list, Device& device) {
  const auto bytes = [](const std::vector<T>& values) { return std::as_bytes(std::span(values)); };
  if (std::ssize(bytes(list.values)) > list.memory.bytes) fail("the batch is larger than the device has room for");
  if (!list.values.empty() && !std::ranges::equal(bytes(list.values), bytes(list.written))) {
    std::swap(list.values, list.written);
    device.write(list.memory.handle.get(), 0, bytes(list.written));
  }
  list.values.clear();
}

}  // namespace

PassTable::PassTable(MemoryPlan& plan, const Capacity& capacity, int most_rows, bool outputs_only)
    : most_rows(most_rows),
      rows(list_of<PassRow>(plan, most_rows)),
      pages(list_of<int>(plan, int64_t{2} * capacity.pages)),
      runs(list_of<Run>(plan, most_rows)),
      single_rows(list_of<int>(plan, most_rows)),
      tile_runs(list_of<Run>(plan, most_rows)),
      outputs_only_(outputs_only) {}

int PassTable::add_pages(const int* list, const Row& last) {
  const auto start = static_cast<int>(pages.values.size());
  pages.values.insert(pages.values.end(), list, list + last.position / kPageTokens + 1);
  return start;
}

void PassTable::assign(Batch batch, bool has_full_layers, bool has_window_layers, Device& device) {
  pass_.assign(batch, outputs_only_);
  for (const Pass::Run& run : pass_.runs) {
    const int end = run.first_row + run.rows;
    const Row& last = pass_.rows[end - 1];
    const int own_pages = has_full_layers ? add_pages(last.pages, last) : 0;
    const int window_pages = has_window_layers ? add_pages(last.window_pages, last) : 0;
    runs.values.push_back({run.first_row, run.rows});
    for (int index = run.first_row; index < end; ++index) {
      const Row& row = pass_.rows[index];
      rows.values.push_back({row.token, row.position, row.slot, pass_.batch_rows[index], {own_pages, window_pages}});
      if (!run.is_prompt()) single_rows.values.push_back(index);
    }
    for (int first = run.first_row; run.is_prompt() && first < end; first += kTileRunRows)
      tile_runs.values.push_back({first, std::min<int>(kTileRunRows, end - first)});
  }
  shape_ = {
      .rows = pass_.size(),
      .runs = static_cast<int>(runs.values.size()),
      .single_rows = static_cast<int>(single_rows.values.size()),
      .tile_runs = static_cast<int>(tile_runs.values.size()),
      .moves_rows = pass_.size() > 0 && pass_.batch_rows.back() >= pass_.size(),
  };
  send(rows, device);
  send(pages, device);
  send(runs, device);
  send(single_rows, device);
  send(tile_runs, device);
}

}  // namespace quern::gpu
