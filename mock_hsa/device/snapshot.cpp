#include "mock_hsa/device/snapshot.h"

#include <hsarr/api/types.h>

#include "core/gpu/encoding.h"
#include "mock_hsa/runtime/address_space.h"

namespace hsarr::mock {
namespace {

// The hardware's numbers for a kind of instruction, and for the arbiter that issues it.
struct Issue {
  uint32_t kind;
  uint32_t arbiter;
};
constexpr Issue kVector{0, 7};
constexpr Issue kMatrix{1, 6};
constexpr Issue kScalar{2, 5};
constexpr Issue kTexture{3, 4};
constexpr Issue kLds{4, 3};
constexpr Issue kFlat{5, 2};
constexpr Issue kBarrier{8, 0};
constexpr Issue kBranchTaken{10, 0};
// Also a conditional branch, since a sample does not say which way it went.
constexpr Issue kOther{12, 0};

Issue issue_of(const gpu::Encoding& instruction) {
  using enum gpu::Format;
  constexpr uint16_t kBranchOpcode = 2;
  constexpr uint16_t kBarrierOpcode = 10;
  constexpr uint16_t kFirstMatrixOpcode = 0x3e;
  constexpr uint16_t kAccumulatorMoves = 0x58;  // and the next
  const uint16_t opcode = instruction.opcode;
  switch (instruction.format) {
    case sopp:
      return opcode == kBranchOpcode ? kBranchTaken : opcode == kBarrierOpcode ? kBarrier : kOther;
    case vop3p:
      return opcode >= kFirstMatrixOpcode && (opcode & ~1) != kAccumulatorMoves ? kMatrix : kVector;
    case vop1:
    case vop2:
    case vopc:
    case vop3:
      return kVector;
    case memory:
      return instruction.form >= gpu::Form::buffer ? kTexture : kFlat;
    case ds:
      return kLds;
    default:
      return kScalar;
  }
}

}  // namespace

void add_snapshot(model::Sample& sample) {
  uint64_t code = 0;
  const std::optional<gpu::Encoding> instruction = try_read(sample.pc, &code, sizeof code)
                                                       ? gpu::read_encoding(api::bytes_of(code))
                                                       : std::nullopt;
  const Issue issue = instruction ? issue_of(*instruction) : kOther;
  constexpr uint32_t kValidAndIssued = 3;
  sample.reserved0 = kValidAndIssued | issue.kind << 3 | 1 << (10 + issue.arbiter);
}

}  // namespace hsarr::mock
