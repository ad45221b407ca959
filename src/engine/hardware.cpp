#include "engine/hardware.h"

#include "backend/cpu/cpu_backend.h"
#include "backend/gpu/gpu_backend.h"
#include "backend/gpu/plugins.h"
#include "backend/gpu/probes.h"
#include "backend/split/split_backend.h"
#include "engine/fitting.h"
#include "engine/model_parts.h"

namespace quern {
namespace {

bool shares_memory(const gpu::DeviceInfo& device) { return device.kind != gpu::DeviceInfo::Kind::kDiscrete; }

bool leaves_the_choice(const SessionOptions& wanted) { return wanted.device == "auto" && wanted.gpu_layers < 0; }

int64_t mebibytes(int64_t bytes) { return ceil_div(bytes, 1 << 20); }

int expert_layers_on_host(const Program& program, split::Cut cut) {
  int count = 0;
  for (int op = 0; op < std::ssize(program.ops); ++op) {
    const int layer = program.layer_of(op);
    count += std::holds_alternative<Experts>(program.ops[op]) && layer >= cut.layers && layer < cut.expert_layers;
  }
  return count;
}

}  // namespace

Hardware::Hardware(const Model& model, const SessionOptions& wanted, std::shared_ptr<cpu::Processor> threads)
    : plan(model, wanted), cpu(std::move(threads)) {
  if (!cpu) cpu = std::make_shared<cpu::Processor>(cpu::chosen_tier(), plan.options.threads, plan.nodes);
  const Program& program = model.parts().program;
  placement.layers = static_cast<int>(program.layer_ends.size()) + 1;
  if (wanted.gpu_layers != 0) open_device(wanted);
  if (gpu_) divide(model, wanted);
  if (!gpu_) {
    backend_ = cpu::make_backend(program, plan.capacity, *cpu);
  } else if (!division_->uses(split::kHost)) {
    division_.reset();
    backend_ = gpu::make_backend(program, plan.capacity, *gpu_, cpu->pool);
  } else {
    auto device = gpu::make_backend(division_->programs[split::kDevice], plan.capacity, *gpu_, cpu->pool);
    Capacity rest = plan.capacity;
    if (shares_memory(gpu_->info())) rest.memory -= placement.device_bytes;
    backend_ = split::make_backend(*division_, cpu::make_backend(division_->programs[split::kHost], rest, *cpu),
                                   std::move(device));
  }
}

void Hardware::open_device(const SessionOptions& wanted) {
  const std::optional<gpu::FoundDevice> found = gpu::choose_device(wanted.device);
  if (!found) return;
  try {
    gpu_.emplace(found->open(found->info));
  } catch (const Error& error) {
    if (!leaves_the_choice(wanted)) throw;
    return placement.notes.push_back(concat("the model runs on the CPU, since ", error.what()));
  }
  placement.notes = gpu_->try_features();
}

/// Some is left for the driver, and for the display and other programs. What a device takes of the host's memory is
/// gone at once, and not as the context fills, so it gets at most half.
int64_t Hardware::device_room() const {
  if (plan.options.device_mebibytes > 0) return int64_t{plan.options.device_mebibytes} << 20;
  const int64_t room = gpu_->device().free_memory() - std::min<int64_t>(1 << 30, gpu_->info().memory / 8);
  return std::max<int64_t>(0, shares_memory(gpu_->info()) ? std::min(room, plan.capacity.memory / 2) : room);
}

void Hardware::divide(const Model& model, const SessionOptions& wanted) {
  const Program& program = model.parts().program;
  const gpu::DeviceInfo device = gpu_->info();
  const int64_t room = device_room();
  int64_t spare = 0;
  const auto need = [&](int context, split::Cut cut) {
    return gpu::memory_need(split::Division(program, cut).programs[split::kDevice],
                            plan.with_room(model, context, spare).capacity, *gpu_, cpu->pool);
  };
  const auto fits = [&](int context, split::Cut cut) {
    const auto [bytes, largest] = need(context, cut);
    return bytes <= room && largest <= device.limits.largest_allocation;
  };
  const Fit fit = fit_to_device(wanted, plan.options.context, placement.layers - 1, fits);
  // The prefix cache gets what the model and the context leave.
  for (spare = plan.spare_bytes; spare > 0 && !fits(fit.context, fit.cut);) spare = spare > (1 << 20) ? spare / 2 : 0;
  const int64_t bytes = need(fit.context, fit.cut).bytes;
  if (!fit.fits && leaves_the_choice(wanted)) {
    placement.notes.push_back(concat("no layer fits on ", device.title(), ", so the model runs on the CPU"));
    return gpu_.reset();
  }
  if (bytes > room)
    gpu_->device().fail_for_memory(concat("it would take ", mebibytes(bytes), " MiB, and has room for ", room >> 20));

  placement.device = device.name();
  placement.model = device.model;
  placement.device_layers = placement.layers - fit.cut.layers;
  placement.cpu_expert_layers = expert_layers_on_host(program, fit.cut);
  placement.device_bytes = bytes;
  if (fit.context < plan.options.context)
    placement.notes.push_back(
        concat("the context is ", fit.context, " tokens, to fit on ", device.title(), "; -c sets another"));
  if (fit.cut.layers > 0 || placement.cpu_expert_layers > 0) {
    const std::string experts =
        placement.cpu_expert_layers == 0 ? "" : concat(", less the experts of ", placement.cpu_expert_layers);
    placement.notes.push_back(concat(device.title(), " holds ", placement.device_layers, " of ", placement.layers,
                                     " layers", experts, ", and the rest runs on the CPU"));
  }
  plan = plan.with_room(model, fit.context, spare);
  division_.emplace(program, fit.cut);
}

MachineLimits Hardware::measure_limits() {
  if (gpu_) return {gpu::bytes_per_second(*gpu_), gpu::operations_per_second(*gpu_)};
  if (!cpu_probe_) cpu_probe_.emplace(*cpu);
  return {cpu_probe_->bytes_per_second(), cpu_probe_->operations_per_second()};
}

}  // namespace quern
