#include "core/gpu/interpreter/core.h"

#include <fmt/format.h>
#include <xmmintrin.h>

#include <utility>

#include "core/gpu/interpreter/execution.h"

namespace hsarr::gpu {
namespace {

constexpr int64_t kLongestBlock = 256;
// Steps take about thirty times the room of their code.
constexpr size_t kMostDecodedBytes = 4 << 20;

constexpr uint32_t kMaskedExceptions = 0x1f80;

void unknown_instruction(Wave& /*wave*/, const Step& /*step*/) {
  unsupported("has an instruction that is not known");
}

}  // namespace

VectorUnit best_vector_unit() {
  __builtin_cpu_init();
  const bool has_all = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                       __builtin_cpu_supports("bmi2");
  if (!has_all) return VectorUnit::sse2;
  return __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw") &&
                 __builtin_cpu_supports("avx512dq")
             ? VectorUnit::avx512
             : VectorUnit::avx2;
}

Core::Slice::Slice(Core& core, Execution& execution) : core_(core), threads_modes_(_mm_getcsr()) {
  execution.device().lock();
  core.execution_ = &execution;
  core.execution_number_ = execution.number();
  core.windows_ = {};
  core.next_window_ = 0;
  core.modes_key_ = core.host_modes_ = 0;
}

Core::Slice::~Slice() {
  _mm_setcsr(threads_modes_);
  core_.execution_->device().unlock();
}

void Core::set_modes(uint32_t key) {
  constexpr uint32_t kRounding[] = {_MM_ROUND_NEAREST, _MM_ROUND_UP, _MM_ROUND_DOWN,
                                    _MM_ROUND_TOWARD_ZERO};
  constexpr uint32_t kFlushInputs = 0x40;
  const auto precision = static_cast<Precision>(key & 7);
  const uint32_t mode = key >> 3;
  const uint32_t kept = precision == Precision::flushed  ? 0
                        : precision == Precision::single ? mode >> 4
                                                         : mode >> 6;
  const uint32_t modes =
      kMaskedExceptions | kRounding[(precision == Precision::other ? mode >> 2 : mode) & 3] |
      ((kept & 1) != 0 ? 0 : kFlushInputs) | ((kept & 2) != 0 ? 0 : _MM_FLUSH_ZERO_ON);
  modes_key_ = key;
  if (std::exchange(host_modes_, modes) != modes) _mm_setcsr(modes);
}

const Window& Core::find_window(uint64_t address) {
  return windows_[next_window_++ % windows_.size()] = execution_->window_at(address);
}

Core::Block Core::decode_block(uint64_t address, std::string_view code) const {
  Block block{.begin = address, .end = address, .processor = execution_->processor()};
  for (bool is_last = false; !is_last; is_last |= ++block.cost == kLongestBlock) {
    const std::string_view rest = code.substr(block.end - address);
    if (rest.empty()) break;
    std::optional<Step> step = decode_step(rest, block.processor, unit_);
    is_last = !step || step->opcode->behaviour.ends_block;
    if (!step) {
      const std::optional<Encoding> encoding = read_encoding(rest);
      step = {.run = unknown_instruction, .size = encoding ? encoding->size : uint8_t{4}};
      rest.copy(reinterpret_cast<char*>(&step->encoding.words), step->size);
    }
    step->address = block.end;
    block.end = step->end();
    if (step->run) block.steps.push_back(*step);
  }
  block.bytes = code.substr(0, block.end - address);
  return block;
}

const Core::Block& Core::block_at(uint64_t address) {
  const Window& window = window_at(address);
  if (!window.holds(address, 4) || address % 4 != 0) {
    throw Failure{Failure::Kind::memory_fault,
                  fmt::format("jumps to {:#x}, where there is no code", address), address};
  }
  const std::string_view code(reinterpret_cast<const char*>(window.host_address(address)),
                              (window.begin + window.size - address) / 4 * 4);
  if (decoded_bytes_ > kMostDecodedBytes) {
    blocks_.clear();
    recent_ = {};
    decoded_bytes_ = 0;
  }
  Block& block = blocks_[address];
  if (block.checked_for != execution_number_ &&
      (block.processor != execution_->processor() || !code.starts_with(block.bytes))) {
    block = decode_block(address, code);
    decoded_bytes_ += block.bytes.size();
  }
  block.checked_for = execution_number_;
  return block;
}

void Core::run(Wave& wave) {
  wave.core = this;
  const Step* step = nullptr;
  WaveSamples* const samples =
      execution_->samples().are_wanted() ? &execution_->samples() : nullptr;
  try {
    while (wave.state == Wave::State::running && wave.budget > 0) {
      const Block*& block = recent_[wave.pc / 4 % recent_.size()];
      if (!block || block->begin != wave.pc || block->checked_for != execution_number_) {
        step = nullptr;
        block = &block_at(wave.pc);
      }
      wave.pc = block->end;
      wave.budget -= block->cost;
      const Step* const end = block->steps.data() + block->steps.size();
      for (step = block->steps.data(); samples && step != end; ++step) {
        if (samples->is_due())
          samples->add({step->address, wave.exec(), wave.group->id, wave.number});
        step->run(wave, *step);
      }
      for (; step != end; ++step) step->run(wave, *step);
    }
  } catch (Failure& failure) {
    failure.wave = wave.number;
    failure.workgroup = wave.group->id;
    if (!step) throw;
    failure.offset = static_cast<int64_t>(step->address - execution_->entry());
    failure.instruction = step->name();
    for (int at = 0; at < 8 * step->size; at += 32)
      failure.words.push_back(step->encoding.bits(at, 32));
    throw;
  }
}

}  // namespace hsarr::gpu
