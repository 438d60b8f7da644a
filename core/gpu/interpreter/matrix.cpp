#include "core/gpu/interpreter/matrix.h"

#include "core/gpu/interpreter/execution.h"
#include "core/gpu/interpreter/floats.h"
#include "core/gpu/interpreter/vector.h"

namespace hsarr::gpu {
namespace {

// The most elements that one lane has of A or B.
constexpr int kMostElements = 16;

int bytes_of(Element element) {
  constexpr int kBytes[] = {4, 4, 8, 2, 2, 1, 1, 1};
  return kBytes[static_cast<int>(element)];
}

// Each lane's element with this index.
template <class Value>
void unpack(const Lanes* from, Element element, int index, Value* to) {
  const Lanes* const word = &from[index * bytes_of(element) / 4];
  const int shift = index * bytes_of(element) % 4 * 8;
  const auto each = [&](const auto& convert) {
    for (int i = 0; i < kLanes; ++i) to[i] = convert(word->of[i] >> shift);
  };
  if constexpr (std::is_same_v<Value, double>) {
    for (int i = 0; i < kLanes; ++i) to[i] = value_in<F64>(word, i);
  } else if constexpr (std::is_integral_v<Value>) {
    each([](uint32_t bits) { return lane::field<int32_t>(bits, 0, 8); });
  } else if (element == Element::f16) {
    each([](uint32_t bits) { return from_half(bits); });
  } else if (element == Element::bf16) {
    each([](uint32_t bits) { return from_bits<F32>(bits << 16); });
  } else if (element == Element::fp8 || element == Element::bf8) {
    const bool is_fp8 = element == Element::fp8;
    each([&](uint8_t bits) {
      return is_fp8 ? lane::from_small<3>(bits) : lane::from_small<2>(bits);
    });
  } else {
    const uint32_t kept = element == Element::xf32 ? 0xffffe000 : UINT32_MAX;
    each([&](uint32_t bits) { return from_bits<F32>(bits & kept); });
  }
}

// Where a lane gets its part of B, under the instruction's pattern.
int lane_of_b(uint32_t pattern, int lane) {
  if (pattern == 0) return lane;
  if (pattern < 3) return lane % 32 + (pattern - 1) * 32;
  return pattern == 3 ? (lane + 16) % kLanes : lane % 16 + (pattern - 4) * 16;
}

// A lane has `count` neighbouring elements of one row of A, and of one column of B. Lanes count
// first through the rows or columns, then the blocks, and then the depth.
template <class Value>
struct Factors {
  Factors(const Wave& wave, const Step& step, const Matrix& shape)
      : count(step.opcode->sources[1].bytes / bytes_of(shape.b)) {
    Lanes spare[2][4] = {};
    const Lanes* const of_a = wave.lanes_of(step.from[0], spare[0]);
    const Lanes* const of_b = wave.lanes_of(step.from[1], spare[1]);
    const bool is_sparse = step.from[0].words < step.from[1].words;
    for (int e = 0; e < count; ++e) {
      unpack(of_b, shape.b, e, b[e]);
      if (!is_sparse) unpack(of_a, shape.a, e, a[e]);
    }
    if (is_sparse) expand(wave, step, shape, of_a);
    const uint32_t pattern = step.encoding.bits(61, 3);
    for (int e = 0; e < count && pattern != 0 && shape.a != Element::f64; ++e) {
      const std::array before = std::to_array(b[e]);
      for (int i = 0; i < kLanes; ++i) b[e][i] = before[lane_of_b(pattern, i)];
    }
  }

  // Two of each four elements are given, with two bits each that say which they are.
  void expand(const Wave& wave, const Step& step, const Matrix& shape, const Lanes* given) {
    Lanes spare;
    const Lanes& places = wave.word_of(step.from[2], spare);
    const int first = step.encoding.bits(8, 3) != 0 ? 0 : step.encoding.bits(11, 4) * count % 32;
    std::memset(a, 0, sizeof a);
    for (int e = 0; e < count / 2; ++e) {
      Value values[kLanes];
      unpack(given, shape.a, e, values);
      for (int i = 0; i < kLanes; ++i)
        a[e / 2 * 4 + (places.of[i] >> (first + 2 * e) & 3)][i] += values[i];
    }
  }

  int count;
  Value a[kMostElements][kLanes];
  Value b[kMostElements][kLanes];
};

// Which row of which block lies in `side` lanes of the result's register with this index.
std::pair<int, int> row_at(const Matrix& shape, int index, int lane) {
  const int group = lane / shape.side;
  if (shape.a == Element::f64)
    return shape.side == 4 ? std::pair(group / 4, group % 4) : std::pair(4 * index + group, 0);
  if (shape.side == 4) return {index, group};
  if (shape.side == 16) return {4 * group + index % 4, index / 4};
  return {index % 16 / 4 * 8 + 4 * group + index % 4, index / 16};
}

template <class T, int Side>
void multiply_as(Wave& wave, const Step& step, const Matrix& shape) {
  using Value = typename T::Value;
  constexpr int kWords = T::kData.words();
  const Factors<Value> factors(wave, step, shape);
  const bool is_sparse = step.from[0].words < step.from[1].words;
  const int lanes_of_a_depth = kLanes * factors.count / shape.depth;
  // Blocks may share one block's A. Doubles have signs in the place of B's pattern.
  const int sharing = is_sparse || kWords == 2 ? 0 : low_bits(step.encoding.bits(8, 3));
  const uint32_t negated = kWords == 2 ? step.encoding.bits(61, 3) : 0;
  const Value sign = (negated ^ negated >> 1) % 2 != 0 ? -1 : 1;

  Lanes spare[2];
  const Place addend = is_sparse ? step.to : step.from[2];
  const bool is_uniform = addend.kind != Place::Kind::vector;
  const Lanes* const sums =
      wave.lanes_of(is_uniform ? *place_of(step.encoding.from[2], T::kData) : addend, spare);
  Lanes result[32];
  for (int word = 0; word < step.to.words; word += kWords) {
    for (int first = 0; first < kLanes; first += Side) {
      const auto [row, block] = row_at(shape, word / kWords, first);
      const int block_of_a = lane::insert_bits(sharing, int(step.encoding.bits(11, 4)), block);
      Value sum[Side];
      for (int j = 0; j < Side; ++j)
        sum[j] = value_in<T>(&sums[is_uniform ? 0 : word], first + j) * (negated >= 4 ? -1 : 1);
      for (int deep = 0; deep < kLanes; deep += lanes_of_a_depth) {
        for (int e = 0; e < factors.count; ++e) {
          const Value a = sign * factors.a[e][(deep + block_of_a * Side + row) % kLanes];
          const Value* const b = &factors.b[e][deep + block * Side];
          for (int j = 0; j < Side; ++j) {
            if constexpr (std::is_integral_v<Value>) sum[j] += a * b[j];
            if constexpr (!std::is_integral_v<Value>) sum[j] = std::fma(a, b[j], sum[j]);
          }
        }
      }
      for (int j = 0; j < Side; ++j) set_value_in<T>(&result[word], first + j, sum[j]);
    }
  }
  commit(&wave.vectors[step.to.number], result, step.to.words, kAllLanes);
}

template <class T>
void multiply_by_side(Wave& wave, const Step& step, const Matrix& shape) {
  if (shape.side == 4) wave.core->call<multiply_as<T, 4>>(wave, step, shape);
  if (shape.side == 16) wave.core->call<multiply_as<T, 16>>(wave, step, shape);
  if (shape.side == 32) wave.core->call<multiply_as<T, 32>>(wave, step, shape);
}

}  // namespace

void multiply_matrices(Wave& wave, const Step& step, const Matrix& shape) {
  const bool is_short = shape.a == Element::f16 || shape.a == Element::bf16;
  const bool flushes = is_short && wave.group->execution->processor() == Processor::gfx90a;
  wave.core->obey_modes(wave, flushes                   ? Precision::flushed
                              : shape.a == Element::f32 ? Precision::single
                                                        : Precision::other);
  if (shape.a == Element::f64) return multiply_by_side<F64>(wave, step, shape);
  if (shape.a == Element::i8) return multiply_by_side<I32>(wave, step, shape);
  multiply_by_side<F32>(wave, step, shape);
}

}  // namespace hsarr::gpu
